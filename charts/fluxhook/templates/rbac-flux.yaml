{{- if .Values.rbac.create }}
{{- /* One Role per watched namespace, or one ClusterRole for "". */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "fluxhook.sharedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "fluxhook.labels" $ | nindent 4 }}
rules:
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, helmrepositories, buckets, helmcharts]
    verbs: [list, watch, patch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [externalartifacts]
    verbs: [list, watch]
  - apiGroups: [source.extensions.fluxcd.io]
    resources: [artifactgenerators]
    verbs: [list, watch, patch]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [list, watch, patch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [list, watch, patch]
  - apiGroups: [fluxcd.controlplane.io]
    resources: [resourcesets]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  {{- if ne (get ($.Values.config | default dict) "workloads" | toString) "false" }}
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  {{- end }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "fluxhook.sharedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "fluxhook.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "fluxhook.sharedName" $ }}
subjects:
  {{- include "fluxhook.subjects" $ | nindent 2 }}
{{- end }}
{{- end }}
