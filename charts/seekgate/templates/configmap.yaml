apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gateway.metadata" (dict "root" . "name" (include "gateway.settingsName" .)) | nindent 2 }}
data:
  settings.yaml: |
    {{- include "gateway.settings" . | nindent 4 }}
