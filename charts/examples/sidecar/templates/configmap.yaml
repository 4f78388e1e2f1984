apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
data:
  config.yaml: |
    {{- toYaml .Values.engine.config | nindent 4 }}
