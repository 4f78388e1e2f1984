{{- if .Values.ingress.enabled }}
{{- /* By default nginx holds events back, refuses bodies over 1 MiB and gives up after 60 s of silence. */}}
{{- $streaming := dict
  "nginx.ingress.kubernetes.io/proxy-buffering" "off"
  "nginx.ingress.kubernetes.io/proxy-body-size" (printf "%dm" (.Values.settings.max_body_mib | default 64 | int))
  "nginx.ingress.kubernetes.io/proxy-read-timeout" "3600"
  "nginx.ingress.kubernetes.io/proxy-send-timeout" "3600"
}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "gateway.metadata" (dict "root" . "annotations" (mergeOverwrite $streaming .Values.ingress.annotations)) | nindent 2 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - secretName: {{ quote . }}
      hosts: {{ list $.Values.ingress.host | compact | toJson }}
  {{- end }}
  rules:
    - http:
        paths:
          {{- range include "gateway.paths" . | fromJsonArray }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "gateway.name" $ | quote }}
                port: {name: http}
          {{- end }}
      {{- with .Values.ingress.host }}
      host: {{ quote . }}
      {{- end }}
{{- end }}
