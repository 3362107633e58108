{{/* A StatefulSet's name must leave room for a revision's hash in a label of 63 characters. */}}
{{- define "tilepool.name" -}}
{{- $name := ternary .Release.Name (printf "%s-tilepool" .Release.Name) (contains "tilepool" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{- define "tilepool.selector" -}}
app.kubernetes.io/name: tilepool
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tilepool.metadata" -}}
name: {{ include "tilepool.name" . }}{{ .suffix }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tilepool.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* They are named, since `auto` would fall back to the CPU if the driver were missing. */}}
{{- define "tilepool.devices" -}}
{{- range $i := until (int .Values.gpus) }}{{ if $i }},{{ end }}cuda:{{ $i }}{{ else }}cpu{{ end -}}
{{- end }}
