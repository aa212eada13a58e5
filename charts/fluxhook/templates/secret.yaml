{{- if not .Values.existingSecret }}
{{- $name := include "fluxhook.secretName" . }}
{{- $live := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fluxhook.labels" . | nindent 4 }}
  annotations:
    # Git servers hold copies of these keys, so a reinstall must find them again.
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- /* Every live entry, and only those: an upgrade must not undo a rotation. */}}
  {{- $live.data | default (dict "default" (randAlphaNum 48 | b64enc)) | toYaml | nindent 2 }}
{{- end }}
