apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gateway.metadata" (dict "root" .) | nindent 2 }}
data:
  settings.yaml: |
    {{- include "gateway.settings" . | nindent 4 }}
