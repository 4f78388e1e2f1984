apiVersion: v1
kind: Service
metadata:
  {{- include "gateway.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "gateway.selector" (list . "gateway") | nindent 4 }}
  ports:
    - name: http
      port: {{ int .Values.service.port }}
      targetPort: seekgate
