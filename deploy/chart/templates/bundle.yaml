{{- if (.Values.bundle).enabled }}
{{- $name := include "kubedoh.bundleName" . }}
{{- range $index, $part := include "kubedoh.bundleParts" . | trim | splitList " " }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-{{ $index }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "kubedoh.labels" (list $ "bundle") | nindent 4 }}
immutable: true
{{- if eq $index 0 }}
data:
  loader.mjs: |
    {{- $.Files.Get "files/loader.mjs" | trim | nindent 4 }}
{{- end }}
binaryData:
  part-{{ printf "%02d" $index }}: {{ quote $part }}
{{- end }}
{{- end }}
