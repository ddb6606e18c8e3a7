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

{{- if or (.Values.proxy).enabled (.Values.nameserver).enabled }}
# The name server runs as this too. No Role is bound to it. Its token is good only for the Worker.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kubedoh.proxy" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubedoh.labels" (list . "proxy") | nindent 4 }}
automountServiceAccountToken: false
{{- end }}

{{- if (.Values.proxy).enabled }}
{{- $proxy := mergeOverwrite (include "kubedoh.proxyDefaults" . | fromYaml) .Values.proxy }}
{{- $name := include "kubedoh.proxy" . }}
{{- $labels := include "kubedoh.labels" (list . "proxy") }}
{{- $exposed := ne $proxy.service.type "ClusterIP" }}
{{- if and $exposed (not $proxy.allow) }}
{{- fail (printf "a %s Service can be reached from outside the cluster, so say who may ask: --set 'proxy.allow={10.0.0.0/8}'" $proxy.service.type) }}
{{- end }}
{{- range $proxy.allow }}
{{- if not (regexMatch "^[0-9A-Fa-f.:]+/[0-9]{1,3}$" .) }}
{{- fail (printf "proxy.allow takes CIDRs, such as 10.0.0.0/8, and %q is not one" .) }}
{{- end }}
{{- end }}
{{- $flags := list }}
{{- range $proxy.allow }}
{{- $flags = append $flags (print "--allow=" .) }}
{{- end }}
---
{{ include "kubedoh.dnsServer" (list . "proxy" (set $proxy "flags" $flags)) }}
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
