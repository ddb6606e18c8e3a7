{{/* The Deployment of the proxy or of the name server. Takes (list $ component values). */}}
{{- define "kubedoh.dnsServer" -}}
{{- $component := index . 1 }}
{{- $own := last . }}
{{- $keepsCopy := or (not $own.tokenSecret.name) (eq $own.tokenSecret.role "replica") }}
{{- if eq (int $own.port) (int $own.metricsPort) }}
{{- fail (printf "%s.port and %s.metricsPort must differ" $component $component) }}
{{- end }}
{{- with first . }}
{{- $name := include (print "kubedoh." $component) . }}
{{- $labels := include "kubedoh.labels" (list . $component) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $own.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kubedoh.podLabels" (list . $component) | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ include "kubedoh.proxy" . }}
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
        - name: {{ $component }}
          {{- include "kubedoh.program" . | nindent 10 }}
          args:
            - {{ $component }}
            - --cluster={{ include "kubedoh.cluster" . }}
            - --url={{ include "kubedoh.url" . }}
            - --token-file=/etc/kubedoh/token
            {{- if .Values.caConfigMap }}
            - --ca-file=/etc/kubedoh/ca.crt
            {{- end }}
            - --listen=[$(POD_IP)]:{{ $own.port }}
            - --metrics=[$(POD_IP)]:{{ $own.metricsPort }}
            - --fallback-from=/etc/resolv.conf
            {{- if $keepsCopy }}
            - --replica=/var/lib/kubedoh
            {{- include "kubedoh.probeArgs" $own.probe | nindent 12 }}
            {{- end }}
            {{- range $own.flags }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- include "kubedoh.env" . | nindent 12 }}
          ports:
            - {name: dns, containerPort: {{ $own.port }}, protocol: UDP}
            - {name: dns-tcp, containerPort: {{ $own.port }}, protocol: TCP}
            - {name: metrics, containerPort: {{ $own.metricsPort }}}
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
          resources: {{ toJson $own.resources }}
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
              {{- if $own.tokenSecret.name }}
              - secret:
                  name: {{ quote $own.tokenSecret.name }}
                  items: [{key: {{ quote $own.tokenSecret.key }}, path: token}]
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
{{- end }}
{{- end }}
