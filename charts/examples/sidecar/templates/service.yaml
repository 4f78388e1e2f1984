apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
spec:
  selector:
    {{- include "example.labels" . | nindent 4 }}
  ports:
    {{- /* By number, since not every controller looks for a port's name among init containers. */}}
    - name: http
      port: 8080
      targetPort: {{ .Values.seekgate.port | default 8080 | int }}
