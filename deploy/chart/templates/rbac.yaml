{{- $verbs := ternary "[list, watch]" "[list]" (eq .Values.mode "watch") }}
{{- $labels := include "kubedoh.labels" (list . "exporter") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "kubedoh.exporter" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedoh.globalName" . }}:exporter
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces, nodes, services{{ if eq (default "verified" .Values.config.pods) "verified" }}, pods{{ end }}]
    verbs: {{ $verbs }}
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: {{ $verbs }}
  - apiGroups: [multicluster.x-k8s.io]
    resources: [serviceexports, serviceimports]
    verbs: {{ $verbs }}
  {{- if eq .Values.mode "watch" }}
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
  name: {{ include "kubedoh.globalName" . }}:exporter
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{ include "kubedoh.globalName" . }}:exporter"}
subjects:
  - {kind: ServiceAccount, name: {{ include "kubedoh.exporter" . }}, namespace: {{ quote .Release.Namespace }}}
{{- if not .Values.config.domains }}
---
# To find the cluster domain where the pod's resolv.conf does not give it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "kubedoh.globalName" . }}:cluster-domain
  namespace: kube-system
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [coredns, rke2-coredns-rke2-coredns, kubeadm-config]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "kubedoh.globalName" . }}:cluster-domain
  namespace: kube-system
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{ include "kubedoh.globalName" . }}:cluster-domain"}
subjects:
  - {kind: ServiceAccount, name: {{ include "kubedoh.exporter" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
{{- if eq .Values.mode "watch" }}
---
# Bound to nobody: bind it to whatever scrapes the exporter.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedoh.globalName" . }}:metrics-reader
  labels: {{- $labels | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
