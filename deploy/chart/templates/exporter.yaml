apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kubedoh.exporter" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubedoh.labels" (list . "exporter") | nindent 4 }}
data:
  config.yaml: |
    {{- merge (dict "apiVersion" "kubedoh/v1alpha1" "kind" "ExporterConfiguration") .Values.config | toYaml | nindent 4 }}
---
apiVersion: {{ ternary "apps/v1" "batch/v1" (eq .Values.mode "watch") }}
kind: {{ ternary "Deployment" "CronJob" (eq .Values.mode "watch") }}
metadata:
  name: {{ include "kubedoh.exporter" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubedoh.labels" (list . "exporter") | nindent 4 }}
spec:
{{- if eq .Values.mode "watch" }}
  replicas: {{ .Values.watch.replicas }}
  selector:
    matchLabels: {{- include "kubedoh.labels" (list . "exporter") | nindent 6 }}
  template: {{- include "kubedoh.exporterPod" . | nindent 4 }}
{{- else }}
  {{- $minutes := int .Values.cron.everyMinutes }}
  schedule: "{{ ternary "0" (printf "*/%d" $minutes) (eq $minutes 60) }} * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: {{ mul $minutes 60 }}
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # The exporter retries by itself, and a job that hangs must not block the next ones.
      backoffLimit: 0
      activeDeadlineSeconds: {{ mul $minutes 120 }}
      template: {{- include "kubedoh.exporterPod" . | nindent 8 }}
{{- end }}
