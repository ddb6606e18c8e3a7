{{- /* Takes (list $ component), and ends where the endpoint's own fields begin. */}}
{{- define "kubedoh.podMonitor" -}}
{{- $root := first . -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include (print "kubedoh." (last .)) $root }}
  namespace: {{ quote $root.Release.Namespace }}
  labels: {{- merge (include "kubedoh.labels" . | fromYaml) (default dict $root.Values.podMonitor.labels) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "kubedoh.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - path: /metrics
      {{- with $root.Values.podMonitor.interval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}

{{- if (.Values.podMonitor).enabled }}
{{- $exporterHasMetrics := and (eq .Values.mode "watch") (ne (toString .Values.watch.metrics) "false") }}
{{- if not (or $exporterHasMetrics (.Values.proxy).enabled (.Values.nameserver).enabled) }}
{{- fail "podMonitor.enabled has nothing to scrape: it needs mode=watch with watch.metrics=true, or proxy.enabled=true" }}
{{- end }}
{{- if $exporterHasMetrics }}
{{- $scraper := printf "%s-scraper" (include "kubedoh.exporter" .) }}
{{- $role := printf "%s:metrics-reader" (include "kubedoh.globalName" .) }}
{{- $labels := include "kubedoh.labels" (list . "exporter") }}
---
# A PodMonitor can take a token only from a Secret, so this account has one. All that it may do is read /metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $scraper }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $scraper }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: {{ $scraper }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $scraper }}, namespace: {{ quote .Release.Namespace }}}
---
{{ include "kubedoh.podMonitor" (list . "exporter") }}
      port: https
      scheme: https
      # The exporter makes its own certificate each time that it starts.
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials: {name: {{ $scraper }}, key: token}
{{- end }}
{{- range $component := list "proxy" "nameserver" }}
{{- if (index $.Values $component | default dict).enabled }}
---
{{ include "kubedoh.podMonitor" (list $ $component) }}
      port: metrics
{{- end }}
{{- end }}
{{- end }}
