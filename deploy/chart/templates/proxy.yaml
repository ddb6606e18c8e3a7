{{- if (.Values.forwarder).enabled }}
{{ fail "the chart has no dnsdist forwarder: set forwarder.enabled=false and proxy.enabled=true, and point CoreDNS at the proxy's Service" }}
{{- end }}
{{- /* `helm upgrade --reuse-values` brings no default that the installed chart lacked, so the proxy's are here too. */}}
{{- define "kubedoh.proxyDefaults" -}}
tokenSecret: {key: token, role: query}
service: {type: ClusterIP}
replicas: 2
port: 5353
metricsPort: 9153
resources:
  requests: {cpu: 20m, memory: 128Mi}
  limits: {cpu: "1", memory: 512Mi}
{{- end }}

{{- if (.Values.proxy).enabled }}
{{- $proxy := mergeOverwrite (include "kubedoh.proxyDefaults" . | fromYaml) .Values.proxy }}
{{- $name := include "kubedoh.proxy" . }}
{{- $labels := include "kubedoh.labels" (list . "proxy") }}
{{- $exposed := ne $proxy.service.type "ClusterIP" }}
{{- $keepsCopy := or (not $proxy.tokenSecret.name) (eq $proxy.tokenSecret.role "replica") }}
{{- if and $exposed (not $proxy.allow) }}
{{- fail (printf "a %s Service can be reached from outside the cluster, so say who may ask: --set 'proxy.allow={10.0.0.0/8}'" $proxy.service.type) }}
{{- end }}
{{- range $proxy.allow }}
{{- if not (regexMatch "^[0-9A-Fa-f.:]+/[0-9]{1,3}$" .) }}
{{- fail (printf "proxy.allow takes CIDRs, such as 10.0.0.0/8, and %q is not one" .) }}
{{- end }}
{{- end }}
{{- if eq (int $proxy.port) (int $proxy.metricsPort) }}
{{- fail "proxy.port and proxy.metricsPort must differ" }}
{{- end }}
# No Role is bound to it. Its token is good only for the Worker.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $proxy.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kubedoh.podLabels" (list . "proxy") | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: false
      # The pod gets the node's resolvers. CoreDNS asks the proxy, so asking CoreDNS in turn would be a loop.
      dnsPolicy: Default
      {{- include "kubedoh.podDefaults" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      containers:
        - name: proxy
          {{- include "kubedoh.program" . | nindent 10 }}
          args:
            - proxy
            - --cluster={{ include "kubedoh.cluster" . }}
            - --url={{ include "kubedoh.url" . }}
            - --token-file=/etc/kubedoh/token
            {{- if .Values.caConfigMap }}
            - --ca-file=/etc/kubedoh/ca.crt
            {{- end }}
            - --listen=[$(POD_IP)]:{{ $proxy.port }}
            - --metrics=[$(POD_IP)]:{{ $proxy.metricsPort }}
            - --fallback-from=/etc/resolv.conf
            {{- if $keepsCopy }}
            - --replica=/var/lib/kubedoh
            {{- include "kubedoh.probeArgs" $proxy.probe | nindent 12 }}
            {{- end }}
            {{- range $proxy.allow }}
            - {{ printf "--allow=%s" . | quote }}
            {{- end }}
          env:
            {{- include "kubedoh.env" . | nindent 12 }}
          ports:
            - {name: dns, containerPort: {{ $proxy.port }}, protocol: UDP}
            - {name: dns-tcp, containerPort: {{ $proxy.port }}, protocol: TCP}
            - {name: metrics, containerPort: {{ $proxy.metricsPort }}}
          livenessProbe:
            httpGet: {port: metrics, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: metrics, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
          # Nodes go on sending queries to a pod for a moment after it is told to stop.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          resources: {{ toJson $proxy.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kubedoh, mountPath: /etc/kubedoh, readOnly: true}
            {{- if $keepsCopy }}
            - {name: copy, mountPath: /var/lib/kubedoh}
            {{- end }}
            {{- include "kubedoh.bundleMount" . | nindent 12 }}
      volumes:
        {{- if $keepsCopy }}
        # It outlives a restart of the container. A new pod fetches a copy of its own before it takes queries.
        - {name: copy, emptyDir: {}}
        {{- end }}
        - name: kubedoh
          projected:
            sources:
              {{- if $proxy.tokenSecret.name }}
              - secret:
                  name: {{ quote $proxy.tokenSecret.name }}
                  items: [{key: {{ quote $proxy.tokenSecret.key }}, path: token}]
              {{- else }}
              - serviceAccountToken: {audience: kubedoh, expirationSeconds: 3600, path: token}
              {{- end }}
              {{- with .Values.caConfigMap }}
              - configMap: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
        {{- include "kubedoh.bundleVolume" . | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
  {{- with $proxy.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $proxy.service.type }}
  {{- with $proxy.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  {{- if $exposed }}
  # Otherwise every client would seem to have a node's address, and proxy.allow could not tell them apart.
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
{{- end }}
