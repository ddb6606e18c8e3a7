{{/* The bundle is the exporter and the proxy in one compressed file, which the build writes to charts/bundle/bundle.br. */}}

{{/* Its ConfigMaps are named after their contents, so a new bundle rolls the pods, and no pod sees parts of two. */}}
{{- define "kubedoh.bundleName" -}}
{{- $hash := print (.Files.Get "files/loader.mjs") (.Subcharts.bundle.Files.Get "bundle.br") | sha256sum | trunc 10 -}}
{{ .Release.Name | trunc 42 | trimSuffix "-" }}-bundle-{{ $hash }}
{{- end }}

{{/*
Gives the bundle in base64, in parts with spaces between them. Client-side apply copies a ConfigMap into an annotation
of its own, and with parts of 120 KiB the two together stay under 256 KiB.
*/}}
{{- define "kubedoh.bundleParts" -}}
{{- $text := .Subcharts.bundle.Files.Get "bundle.br" | b64enc -}}
{{- if not $text }}{{ fail "bundle.enabled needs charts/bundle/bundle.br: use the chart of the installed package, or run `npm run build` in a checkout" }}{{ end -}}
{{- $size := 122880 -}}
{{- range $start := untilStep 0 (len $text) $size }} {{ substr $start (int (add $start $size)) $text }}{{ end -}}
{{- end }}

{{/* What the exporter's and the proxy's containers run. */}}
{{- define "kubedoh.program" -}}
{{- $image := .Values.image -}}
imagePullPolicy: {{ $image.pullPolicy }}
{{- if (.Values.bundle).enabled }}
{{- /* `helm upgrade --reuse-values` brings no default that the installed chart lacked, so this one is here too. */}}
image: {{ default "gcr.io/distroless/nodejs24-debian13:nonroot" .Values.bundle.image | quote }}
command: [/nodejs/bin/node, /opt/kubedoh/loader.mjs]
{{- else if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository (default .Chart.AppVersion $image.tag) | quote }}
{{- end }}
{{- end }}

{{- define "kubedoh.bundleMount" -}}
{{- if (.Values.bundle).enabled -}}
- {name: bundle, mountPath: /opt/kubedoh, readOnly: true}
{{- end }}
{{- end }}

{{- define "kubedoh.bundleVolume" -}}
{{- if (.Values.bundle).enabled -}}
{{- $name := include "kubedoh.bundleName" . -}}
- name: bundle
  projected:
    sources:
      {{- range $index, $_ := include "kubedoh.bundleParts" . | trim | splitList " " }}
      - configMap: {name: {{ $name }}-{{ $index }}}
      {{- end }}
{{- end }}
{{- end }}
