{{- with .Values.engine.peers }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name | quote }}
spec:
  podSelector:
    matchLabels:
      {{- include "example.labels" $ | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: {{ $.Values.seekgate.port | default 8080 | int }}
        - port: {{ $.Values.seekgate.metricsPort | default 9090 | int }}
    - ports:
        - port: 8000
      from:
        {{- toYaml . | nindent 8 }}
{{- end }}
