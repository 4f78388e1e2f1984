{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- /* The scrape job is named after it, and the alert rules watch jobs with "seekgate" in their name. */}}
  name: {{ printf "%s-seekgate" .Release.Name | quote }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  selector:
    matchLabels:
      {{- include "example.labels" . | nindent 6 }}
  podMetricsEndpoints:
    - port: seekgate-prom
{{- end }}
