{{- $image := include "gateway.image" . | fromJson }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "gateway.metadata" (dict "root" . "suffix" "test" "annotations" $hook) | nindent 2 }}
spec:
  {{- include "gateway.podSpec" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      image: {{ include "seekgate.image" $image | quote }}
      imagePullPolicy: {{ $image.pullPolicy }}
      command:
        - python
        - -c
        - |
          {{- .Files.Get "files/ask_each_model.py" | trim | nindent 10 }}
      env:
        - name: GATEWAY_URL
          value: "http://{{ include "gateway.name" . }}:{{ int .Values.service.port }}"
        {{- range $index, $_ := include "gateway.accessKeys" . | fromJsonArray }}
        - name: GATEWAY_KEYS_{{ $index }}
          valueFrom:
            secretKeyRef: {name: {{ quote .existingSecret }}, key: {{ quote .key }}}
        {{- end }}
      resources:
        requests: {cpu: 10m, memory: 32Mi}
        limits: {cpu: 200m, memory: 64Mi}
      securityContext:
        {{- include "seekgate.securityContext" .Values.securityContext | nindent 8 }}
