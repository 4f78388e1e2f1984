{{- $model := .Values.model }}
{{- $modelPath := printf "/models/%s" $model.folder }}
{{- $modelMount := dict "name" "models" "mountPath" "/models" "readOnly" true }}
{{- $replicas := include "seekgate.replicas" (dict "root" . "name" .Release.Name "count" .Values.replicas) }}
{{- $settings := dict
  "backend" "http://127.0.0.1:8000"
  "name" $model.name
  "tokenizer" $modelPath
  "profile" $model.profile
  "context_length" $model.contextLength
  "store" (ternary "memory" "none" (le (int $replicas) 1))
}}
{{- $seekgate := mergeOverwrite (dict "sidecar" true "offline" true "settings" $settings "volumeMounts" (list $modelMount)) .Values.seekgate }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  annotations:
    seekgate/replica-count: "{{ int .Values.replicas }}"
spec:
  replicas: {{ $replicas }}
  {{- /* A surge would need a spare node's worth of GPUs. */}}
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  progressDeadlineSeconds: 4500
  selector:
    matchLabels:
      {{- include "example.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "example.labels" . | nindent 8 }}
      annotations:
        checksum/engine-config: {{ toYaml .Values.engine.config | sha256sum | quote }}
        kubectl.kubernetes.io/default-container: engine
    spec:
      automountServiceAccountToken: false
      {{- /* A Service named vllm would set VLLM_PORT=tcp://..., which vLLM reads. */}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      initContainers:
        {{- include "seekgate.container" $seekgate | nindent 8 }}
      containers:
        - name: engine
          image: {{ required "pass -f vllm.yaml or -f tensorrt-llm.yaml" .Values.engine.image | quote }}
          args:
            {{- toYaml .Values.engine.args | nindent 12 }}
          env:
            - {name: MODEL_PATH, value: {{ quote $modelPath }}}
            - {name: MODEL_NAME, value: {{ quote $model.name }}}
            - {name: CONTEXT_LENGTH, value: "{{ int $model.contextLength }}"}
            - {name: ENGINE_HOST, value: {{ ternary "127.0.0.1" "0.0.0.0" (empty .Values.engine.peers) }}}
            - {name: HF_HUB_OFFLINE, value: "1"}
            {{- /* Compiled kernels are cached under HOME, and PyTorch asks for a user name. */}}
            - {name: HOME, value: /home/engine}
            - {name: USER, value: engine}
          {{- /* The kubelet cannot reach loopback over HTTP. Readiness is the sidecar's. */}}
          startupProbe:
            exec: &health
              command: [curl, -fsS, --noproxy, "*", "http://127.0.0.1:8000/health"]
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 360
          livenessProbe:
            exec: *health
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          lifecycle:
            {{- include "seekgate.engineLifecycle" $seekgate | nindent 12 }}
          resources:
            {{- toYaml .Values.engine.resources | nindent 12 }}
          {{- /* The non-root user of vLLM's image. */}}
          securityContext:
            {{- include "seekgate.securityContext" (dict "runAsUser" 2000 "runAsGroup" 0 "readOnlyRootFilesystem" false) | nindent 12 }}
          volumeMounts:
            - {{ toJson $modelMount }}
            - {name: engine-config, mountPath: /etc/engine, readOnly: true}
            - {name: engine-home, mountPath: /home/engine}
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        {{- include "seekgate.volumes" $seekgate | nindent 8 }}
        - name: models
          persistentVolumeClaim: {claimName: {{ quote $model.claimName }}, readOnly: true}
        - name: engine-config
          configMap: {name: {{ quote .Release.Name }}}
        - name: engine-home
          emptyDir: {}
        - name: shared-memory
          emptyDir: {medium: Memory, sizeLimit: 32Gi}
