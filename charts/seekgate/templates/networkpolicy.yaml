{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gateway.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gateway.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: seekgate}]
      from:
        - podSelector:
            matchLabels:
              {{- include "gateway.selector" (list . "test") | nindent 14 }}
        {{- with .Values.networkPolicy.clients }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- /* An empty `from` would admit everyone. */}}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: seekgate-prom}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if not (include "gateway.offline" .) }}
    - ports: [{port: 443}]
    {{- end }}
    {{- if .Values.valkey.enabled }}
    - ports: [{port: 6379}]
      to:
        - podSelector:
            matchLabels:
              {{- include "gateway.selector" (list . "valkey") | nindent 14 }}
    {{- end }}
    {{- toYaml .Values.networkPolicy.backends | nindent 4 }}
{{- end }}
