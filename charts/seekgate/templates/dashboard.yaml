{{- with .Values.dashboard }}
{{- if .enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gateway.metadata" (dict "root" $ "suffix" "dashboard" "labels" .labels "annotations" .annotations) | nindent 2 }}
data:
  seekgate.json: |
    {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
{{- end }}
