{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "fluxhook.fullname" . }}-config-reader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fluxhook.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ include "fluxhook.configMapName" . | quote }}]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "fluxhook.fullname" . }}-config-reader
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fluxhook.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "fluxhook.fullname" . }}-config-reader
subjects:
  {{- include "fluxhook.subjects" . | nindent 2 }}
{{- end }}
