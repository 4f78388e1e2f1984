{{- if .Values.serviceMonitor.enabled }}
{{- /* A Service of its own, so that a LoadBalancer never publishes the metrics. */}}
apiVersion: v1
kind: Service
metadata:
  {{- include "gateway.metadata" (dict "root" . "suffix" "metrics") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* Draining pods still count tokens. */}}
  publishNotReadyAddresses: true
  selector:
    {{- include "gateway.selector" (list . "gateway") | nindent 4 }}
  ports:
    - name: metrics
      port: 9090
      targetPort: seekgate-prom
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "gateway.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gateway.selector" (list . "metrics") | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval | quote }}
{{- end }}
