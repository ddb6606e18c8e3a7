{{- /* `helm upgrade --reuse-values` brings no default that the installed chart lacked, so these are here too. */}}
{{- define "kubedoh.nameserverDefaults" -}}
tokenSecret: {key: token, role: replica}
{{- end }}

{{- if (.Values.nameserver).enabled }}
{{- $defaults := mergeOverwrite (include "kubedoh.proxyDefaults" . | fromYaml) (include "kubedoh.nameserverDefaults" . | fromYaml) }}
{{- $own := mergeOverwrite $defaults .Values.nameserver }}
{{- $name := include "kubedoh.nameserver" . }}
{{- $labels := include "kubedoh.labels" (list . "nameserver") }}
{{- $flags := list }}
{{- if hasKey .Values.nameserver "rateLimit" }}
{{- $flags = list (print "--rate-limit=" (int .Values.nameserver.rateLimit)) }}
{{- end }}
{{ include "kubedoh.dnsServer" (list . "nameserver" (set $own "flags" $flags)) }}
{{- $services := dict $name (list "UDP" "TCP") }}
{{- if $own.service.separateTCP }}
{{- $services = dict $name (list "UDP") (print $name "-tcp") (list "TCP") }}
{{- end }}
{{- range $serviceName, $protocols := $services }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $serviceName }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
  {{- with $own.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: LoadBalancer
  {{- with $own.service.loadBalancerIP }}
  loadBalancerIP: {{ quote . }}
  {{- end }}
  {{- with $own.service.loadBalancerClass }}
  loadBalancerClass: {{ quote . }}
  {{- end }}
  # Otherwise every client would seem to have a node's address, and all would share one rate limit.
  externalTrafficPolicy: Local
  selector: {{- $labels | nindent 4 }}
  ports:
    {{- range $protocols }}
    {{- $port := ternary "dns" "dns-tcp" (eq . "UDP") }}
    - {name: {{ $port }}, port: 53, targetPort: {{ $port }}, protocol: {{ . }}}
    {{- end }}
{{- end }}
{{- end }}
