{{/* The rules for the kinds that lie in namespaces. Takes (list $ verbs). */}}
{{- define "kubedoh.namespacedRules" -}}
- apiGroups: [""]
  resources: [services{{ if eq (default "verified" (first .).Values.config.pods) "verified" }}, pods{{ end }}]
  verbs: {{ last . }}
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: {{ last . }}
- apiGroups: [multicluster.x-k8s.io, net.gke.io]
  resources: [serviceexports, serviceimports]
  verbs: {{ last . }}
{{- $config := (first .).Values.config }}
{{- $known := list "service" "ingress" "dnsendpoint" "gateway" "istio" "traefik" "openshift" }}
{{- $sources := ternary $config.sources $known (hasKey $config "sources") }}
{{- range $sources }}
{{- if not (has . $known) }}{{ fail (printf "config.sources must be some of %s" (join ", " $known)) }}{{ end }}
{{- end }}
{{- if or (has "ingress" $sources) (has "istio" $sources) }}
- apiGroups: [networking.k8s.io]
  resources: [ingresses]
  verbs: {{ last . }}
{{- end }}
{{- if has "gateway" $sources }}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes]
  verbs: {{ last . }}
- apiGroups: [gateway.networking.x-k8s.io]
  resources: [xlistenersets]
  verbs: {{ last . }}
{{- end }}
{{- if has "istio" $sources }}
- apiGroups: [networking.istio.io]
  resources: [gateways, virtualservices]
  verbs: {{ last . }}
{{- end }}
{{- if has "traefik" $sources }}
- apiGroups: [traefik.io]
  resources: [ingressroutes, ingressroutetcps, traefikservices]
  verbs: {{ last . }}
{{- end }}
{{- if has "openshift" $sources }}
- apiGroups: [route.openshift.io]
  resources: [routes]
  verbs: {{ last . }}
{{- end }}
{{- if has "dnsendpoint" $sources }}
- apiGroups: [externaldns.k8s.io]
  resources: [dnsendpoints]
  verbs: {{ last . }}
{{- end }}
{{- end }}

{{- $verbs := ternary "[list, watch]" "[list]" (eq .Values.mode "watch") }}
{{- $labels := include "kubedoh.labels" (list . "exporter") }}
{{- $config := .Values.config }}
{{- /* With all four of these given, the exporter reads nothing outside its namespaces. */}}
{{- $namespaced := and $config.namespaces $config.zone $config.region $config.domains }}
{{- $metrics := and (eq .Values.mode "watch") (ne (toString .Values.watch.metrics) "false") }}
{{- $name := printf "%s:exporter" (include "kubedoh.globalName" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kubedoh.exporter" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
{{- if $namespaced }}
{{- range $namespace := uniq $config.namespaces }}
{{- if not (has $namespace (default list $config.excludeNamespaces)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
rules: {{- include "kubedoh.namespacedRules" (list $ $verbs) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "kubedoh.exporter" $ }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
{{- if or $metrics (not $namespaced) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
rules:
  {{- if not $namespaced }}
  - apiGroups: [""]
    resources: [namespaces{{ if not (and $config.zone $config.region) }}, nodes{{ end }}]
    verbs: {{ $verbs }}
  {{- include "kubedoh.namespacedRules" (list . $verbs) | nindent 2 }}
  {{- end }}
  {{- if $metrics }}
  # To check who is asking for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "kubedoh.exporter" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- if $metrics }}
---
# Bind it to whatever scrapes the exporter. podMonitor.enabled does so for the Prometheus Operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedoh.globalName" . }}:metrics-reader
  labels: {{- $labels | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
