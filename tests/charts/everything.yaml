# Every option of the gateway chart, switched on.
models:
  - name: deepseek-v4
    aliases: [claude-sonnet-4-5]
    backend:
      url: https://v4.example:8443/v1
      apiKey: {existingSecret: v4-engine}
      ca: {existingConfigMap: engine-ca}
    tokenizer: /models/v4
    profile: v4-0731
  - name: "3.2"
    backend:
      url: http://v32:8000
      apiKey: {existingSecret: v32-engine, key: token}
    engine: tensorrt-llm
    context_length: 1048576
    tokenizer: /models/v3.2
    profile: v3.2
    defaults: {thinking: false, temperature: 0}
settings:
  default_model: deepseek-v4
  max_body_mib: 128
  cache_mib: 64
clientKeys: {existingSecret: clients}
clients:
  - {name: search, keys: {existingSecret: search-team}, models: ["3.2"], max_requests: 8, max_tokens: 4096, priority: 5}
valkey: {enabled: true}
tokenizer:
  volume:
    persistentVolumeClaim: {claimName: models}
  hubToken: {existingSecret: hub}
image:
  repository: registry.example/seekgate
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
imagePullSecrets: [{name: registry}]
resources:
  requests: {memory: 768Mi}
service:
  type: LoadBalancer
  port: 80
  annotations: {example.com/internal: "true"}
podDisruptionBudget: {maxUnavailable: 25%}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: spot, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions: [{key: nvidia.com/gpu.present, operator: DoesNotExist}]
priorityClassName: system-cluster-critical
podAnnotations: {example.com/owner: "no"}
podLabels: {team: "007"}
serviceAccountName: default
podSecurityContext: {fsGroup: 65532}
extraEnv: [{name: TZ, value: UTC}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
autoscaling: {enabled: true}
ingress: {enabled: true, className: nginx, host: "*.llm.example", tlsSecret: llm-tls}
httpRoute:
  enabled: true
  parentRefs: [{name: public, namespace: gateways}]
  hostnames: [llm.example]
networkPolicy: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true, annotations: {grafana_folder: LLM}}
