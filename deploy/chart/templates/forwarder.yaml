{{- define "kubedoh.dnsdistConfig" -}}
{{- $url := urlParse (include "kubedoh.url" .) -}}
{{- if ne $url.scheme "https" }}{{ fail "the forwarder needs an https url" }}{{ end -}}
{{- $host := splitList ":" $url.host -}}
local podIP = os.getenv("POD_IP")
local podHasIPv6 = podIP:find(":") ~= nil
local settings = {
  listen = (podHasIPv6 and "[" .. podIP .. "]" or podIP) .. ":{{ .Values.forwarder.port }}",
  host = "{{ first $host }}",
  port = {{ ternary (last $host) "443" (gt (len $host) 1) }},
  path = "{{ $url.path }}/clusters/{{ include "kubedoh.cluster" . }}/dns-query/" .. os.getenv("KUBEDOH_TOKEN"):match("%S+"),
  {{- if .Values.caConfigMap }}
  caFile = "/etc/kubedoh/ca.crt",
  {{- end }}
  ipVersions = {podHasIPv6 and 6 or 4},
}
-- Pod ranges are not always private ones, and only the cluster can reach this Service.
setACL({"0.0.0.0/0", "::/0"})

{{ .Files.Get "files/dnsdist.lua" | trim }}
{{- end }}

{{- if .Values.forwarder.enabled }}
{{- $name := include "kubedoh.forwarder" . }}
{{- $labels := include "kubedoh.labels" (list . "forwarder") }}
{{- $forwarder := .Values.forwarder }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
data:
  dnsdist.conf: |
    {{- include "kubedoh.dnsdistConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $forwarder.replicas }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kubedoh.podLabels" (list . "forwarder") | nindent 8 }}
      annotations:
        checksum/config: {{ include "kubedoh.dnsdistConfig" . | sha256sum | quote }}
    spec:
      automountServiceAccountToken: false
      {{- include "kubedoh.podDefaults" . | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      containers:
        - name: dnsdist
          image: {{ quote $forwarder.image }}
          command: [dnsdist]
          args: [--supervised, --disable-syslog, --config=/etc/kubedoh/dnsdist.conf]
          env:
            {{- include "kubedoh.env" . | nindent 12 }}
            - name: KUBEDOH_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ required "name a Secret that holds a query token: --set forwarder.tokenSecret.name=NAME" $forwarder.tokenSecret.name | quote }}
                  key: {{ quote $forwarder.tokenSecret.key }}
          ports:
            - {name: dns, containerPort: {{ $forwarder.port }}, protocol: UDP}
            - {name: dns-tcp, containerPort: {{ $forwarder.port }}, protocol: TCP}
          # These only open a connection, so they cost the Worker no request.
          livenessProbe: {tcpSocket: {port: dns-tcp}}
          readinessProbe: {tcpSocket: {port: dns-tcp}}
          resources: {{ toJson $forwarder.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kubedoh, mountPath: /etc/kubedoh, readOnly: true}
      volumes:
        - name: kubedoh
          projected:
            sources:
              - configMap: {name: {{ $name }}}
              {{- with .Values.caConfigMap }}
              - configMap: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
              {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- with $forwarder.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: dns, port: 53, targetPort: dns, protocol: UDP}
    - {name: dns-tcp, port: 53, targetPort: dns-tcp, protocol: TCP}
{{- end }}
