{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fluxhook.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- .Values.config | default dict | toYaml | nindent 4 }}
{{- else if .Values.config }}
{{- fail "config would be ignored: set either config or existingConfigMap" }}
{{- end }}
