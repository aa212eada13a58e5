{{/* 57 characters leave room for "-admin" in a Service's name. */}}
{{- define "fluxhook.fullname" -}}
{{- $name := .Release.Name -}}
{{- if not (contains "fluxhook" $name) -}}
{{- $name = printf "%s-fluxhook" $name -}}
{{- end -}}
{{- .Values.fullnameOverride | default $name | trunc 57 | trimSuffix "-" -}}
{{- end }}

{{/*
For objects outside the release's namespace, where two releases of one name would collide.
It is never plain "fluxhook": that name belongs to the manifests under deploy/.
*/}}
{{- define "fluxhook.sharedName" -}}
{{- printf "%s-%s" (include "fluxhook.fullname" .) .Release.Namespace -}}
{{- end }}

{{- define "fluxhook.serviceAccountName" -}}
{{- .Values.serviceAccount.name | default (include "fluxhook.fullname" .) -}}
{{- end }}

{{- define "fluxhook.configMapName" -}}
{{- .Values.existingConfigMap | default (include "fluxhook.fullname" .) -}}
{{- end }}

{{- define "fluxhook.secretName" -}}
{{- .Values.existingSecret | default (printf "%s-keys" (include "fluxhook.fullname" .)) -}}
{{- end }}

{{- define "fluxhook.selectorLabels" -}}
app.kubernetes.io/name: fluxhook
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "fluxhook.labels" -}}
{{ include "fluxhook.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- $chart := printf "%s-%s" .Chart.Name .Chart.Version }}
helm.sh/chart: {{ $chart | replace "+" "_" | trunc 63 | trimAll "-_." }}
{{- end }}

{{/* For an object that has the release's own name. Labels come last, so more can follow. */}}
{{- define "fluxhook.metadata" -}}
name: {{ include "fluxhook.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "fluxhook.labels" . | nindent 2 }}
{{- end }}

{{- define "fluxhook.subjects" -}}
- kind: ServiceAccount
  name: {{ include "fluxhook.serviceAccountName" . }}
  namespace: {{ .Release.Namespace | quote }}
{{- end }}
