{{/* These two are checked here, because the schema's errors would show only a pattern. */}}
{{- define "kubedoh.cluster" -}}
{{- $reserved := list "svc" "pod" "lb" "app" "dns" "dns-version" -}}
{{- if or (has .Values.cluster $reserved) (not (regexMatch "^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?$" .Values.cluster)) -}}
{{ fail (printf "cluster must be one lower-case DNS label, other than %s" (join ", " $reserved)) }}
{{- end -}}
{{ required "give the cluster an id: --set cluster=east" .Values.cluster }}
{{- end }}

{{- define "kubedoh.url" -}}
{{- if not (regexMatch `^(https?://[-A-Za-z0-9._:\[\]]+(/[-A-Za-z0-9._~/]*)?)?$` .Values.url) -}}
{{ fail "url must be the Worker's URL alone, such as https://dns.example.com" }}
{{- end -}}
{{ required "give the Worker's URL: --set url=https://dns.example.com" .Values.url | trimSuffix "/" }}
{{- end }}

{{/* A CronJob's name may have 52 characters. */}}
{{- define "kubedoh.exporter" -}}
{{ .Release.Name | trunc 42 | trimSuffix "-" }}-exporter
{{- end }}

{{- define "kubedoh.proxy" -}}
{{ .Release.Name | trunc 42 | trimSuffix "-" }}-proxy
{{- end }}

{{- define "kubedoh.nameserver" -}}
{{ .Release.Name | trunc 42 | trimSuffix "-" }}-nameserver
{{- end }}

{{/* For objects outside the release's namespace. */}}
{{- define "kubedoh.globalName" -}}
{{ .Release.Namespace }}:{{ .Release.Name }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "kubedoh.labels" -}}
app.kubernetes.io/name: kubedoh
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ component). The chart's own labels win, since its selectors depend on them. */}}
{{- define "kubedoh.podLabels" -}}
{{ merge (include "kubedoh.labels" . | fromYaml) (default dict (first .).Values.podLabels) | toYaml }}
{{- end }}

{{- define "kubedoh.env" -}}
- name: POD_IP
  valueFrom: {fieldRef: {fieldPath: status.podIP}}
{{- range .Values.extraEnv }}
- {{ toJson . }}
{{- end }}
{{- end }}

{{/* What every pod shares. It meets the restricted Pod Security level. */}}
{{- define "kubedoh.podDefaults" -}}
enableServiceLinks: false
{{- /* The user is left to the image, because OpenShift admits only those of the namespace's own range. */}}
{{- $defaults := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
securityContext: {{ toJson (mergeOverwrite $defaults (default dict .Values.podSecurityContext)) }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- with .Values.affinity }}
affinity: {{ toJson . }}
{{- end }}
{{- with .Values.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}

{{- define "kubedoh.exporterPod" -}}
{{- $watch := eq .Values.mode "watch" -}}
metadata:
  labels: {{- include "kubedoh.podLabels" (list . "exporter") | nindent 4 }}
  annotations: {{ merge (dict "checksum/config" (toJson .Values.config | sha256sum)) .Values.podAnnotations | toJson }}
spec:
  serviceAccountName: {{ include "kubedoh.exporter" . }}
  restartPolicy: {{ ternary "Always" "Never" $watch }}
  {{- include "kubedoh.podDefaults" . | nindent 2 }}
  containers:
    - name: exporter
      {{- include "kubedoh.program" . | nindent 6 }}
      args:
        - export
        - --cluster={{ include "kubedoh.cluster" . }}
        - --url={{ include "kubedoh.url" . }}
        - --config=/etc/kubedoh/config.yaml
        - --token-file=/etc/kubedoh/token
        {{- if .Values.caConfigMap }}
        - --ca-file=/etc/kubedoh/ca.crt
        {{- end }}
        {{- if $watch }}
        - --watch
        - --interval={{ .Values.watch.interval }}
        - --listen=[$(POD_IP)]:{{ .Values.watch.port }}
      ports:
        - {name: https, containerPort: {{ .Values.watch.port }}}
      livenessProbe:
        httpGet: {scheme: HTTPS, port: https, path: /healthz}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {scheme: HTTPS, port: https, path: /readyz}
        timeoutSeconds: 5
        {{- else }}
        - --interval={{ .Values.cron.everyMinutes }}m
        {{- end }}
      env:
        {{- include "kubedoh.env" . | nindent 8 }}
      resources: {{ toJson .Values.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: kubedoh, mountPath: /etc/kubedoh, readOnly: true}
        {{- include "kubedoh.bundleMount" . | nindent 8 }}
  volumes:
    - name: kubedoh
      projected:
        sources:
          - configMap: {name: {{ include "kubedoh.exporter" . }}}
          {{- if .Values.tokenSecret.name }}
          - secret:
              name: {{ quote .Values.tokenSecret.name }}
              items: [{key: {{ quote .Values.tokenSecret.key }}, path: token}]
          {{- else }}
          - serviceAccountToken: {audience: kubedoh, expirationSeconds: 3600, path: token}
          {{- end }}
          {{- with .Values.caConfigMap }}
          - configMap: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
          {{- end }}
    {{- include "kubedoh.bundleVolume" . | nindent 4 }}
{{- end }}

{{- /* The arguments for a value of `probe`. It is on unless it is false, and a list limits it to those CIDRs. */}}
{{- define "kubedoh.probeArgs" -}}
{{- if and (kindIs "slice" .) . }}
{{- range . }}
- {{ printf "--probe=%s" . | quote }}
{{- end }}
{{- else if ne (toString .) "false" }}
- --probe
{{- end }}
{{- end }}
