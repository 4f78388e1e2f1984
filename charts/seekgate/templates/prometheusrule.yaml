{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.serviceMonitor.enabled }}{{ fail "prometheusRule watches what serviceMonitor scrapes: enable both" }}{{ end }}
{{- $thisRelease := printf "namespace=%q, job=\"%s-metrics\"" .Release.Namespace (include "gateway.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "gateway.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job=~".*seekgate.*"` $thisRelease | fromYaml | toYaml | nindent 2 }}
{{- end }}
