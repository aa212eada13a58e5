{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "fluxhook.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "fluxhook.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers admits everyone, so an empty list must leave its rule out. */}}
  {{- if or .Values.networkPolicy.hookFrom .Values.networkPolicy.adminFrom }}
  ingress:
    {{- with .Values.networkPolicy.hookFrom }}
    - ports:
        - port: 8080
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- with .Values.networkPolicy.adminFrom }}
    - ports:
        - port: 9090
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- end }}
{{- end }}
