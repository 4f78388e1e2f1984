{{- define "example.labels" -}}
app.kubernetes.io/name: seekgate-sidecar
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
