{{- if .Values.caCertificate }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ required "caCertificate needs caConfigMap, as the name of the ConfigMap to make" .Values.caConfigMap | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kubedoh.labels" (list . "ca") | nindent 4 }}
data:
  ca.crt: {{ toJson .Values.caCertificate }}
{{- end }}
