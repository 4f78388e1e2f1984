# The engine. For several models, leave `url` empty and fill `models`.
backend:
  # Such as http://vllm:8000.
  url: ""
  # The engine's API key, if it has one. Without `clientKeys`, clients must present it too.
  apiKey:
    existingSecret: ""
    key: api-key
  # PEM certificates that an https engine is checked against.
  ca:
    existingConfigMap: ""
    key: ca.crt

# Each entry has a `name`, a `backend` as above, and any of the proxy's settings for one model.
#   - name: deepseek-v4
#     aliases: [claude-sonnet-4-5]
#     backend: {url: "http://v4:8000"}
#     tokenizer: /models/DeepSeek-V4-Flash-0731
models: []

# The proxy's own settings, spelled as in its settings file. Entries of `models` inherit them.
#   profile: v4-0731
#   tokenizer: deepseek-ai/DeepSeek-V4-Flash-0731
#   defaults: {reasoning_effort: high}
settings: {}

# The keys that clients present, one a line.
clientKeys:
  existingSecret: ""
  key: keys

# Callers with a name, which labels their metrics. Each has `keys` as above, and any of the proxy's limits for a client.
#   - name: search-team
#     keys: {existingSecret: search-team}
#     max_requests: 200
clients: []

# Replicas must share one store. Without `store` or `valkey`, several replicas have none, and one keeps it in memory.
store:
  # A Secret that holds the redis:// or rediss:// URL of your own Valkey or Redis.
  existingSecret: ""
  key: url

# One Valkey pod as the store. It keeps nothing on disk, and only the gateway may reach it.
valkey:
  enabled: false
  image: valkey/valkey:9.0
  # Past this, the entries that were unused for longest go. The pod's memory limit is half as much again.
  memoryMiB: 1024
  # Letters and digits only. Without a Secret the chart makes one, which Argo CD would change at every sync.
  password:
    existingSecret: ""
    key: password

# By default each pod downloads the tokenizer of the engine's model from the Hugging Face hub.
tokenizer:
  # A volume source, such as {persistentVolumeClaim: {claimName: models}}, mounted read-only at /models.
  # With one model, `settings.tokenizer` then defaults to /models.
  volume: {}
  # Forbids downloads, as `volume` does. For a tokenizer inside the image.
  offline: false
  hubToken:
    existingSecret: ""
    key: token

# No image is published. Build the Dockerfile, then push it and set `repository`, or load it into the nodes as it is.
image:
  repository: seekgate
  # Default: the chart's appVersion.
  tag: ""
  # Used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

fullnameOverride: ""
replicaCount: 2

# Merged over requests of 250m and 512Mi and a limit of 2Gi, which suit one model. See docs/scale-out.md.
resources: {}

# A stopping pod serves on while routers drop it, then gives running requests time to finish.
shutdown:
  preStopSeconds: 15
  drainSeconds: 600

# "::" on an IPv6 cluster.
listenAddress: 0.0.0.0

service:
  type: ClusterIP
  port: 8080
  annotations: {}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# A constraint without a labelSelector gets this release's.
topologySpreadConstraints:
  - {topologyKey: kubernetes.io/hostname, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
podLabels: {}
# An existing service account, for a mesh identity. Its token is never mounted.
serviceAccountName: ""
podSecurityContext: {}
# Merged over a context that meets restricted Pod Security.
securityContext: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Per pod, whatever it requests: a proxy process saturates at one core.
  targetCPU: 500m

# The chart adds ingress-nginx's annotations for streaming; `annotations` overrides them.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

httpRoute:
  enabled: false
  parentRefs: []
  hostnames: []
  # The limit on a whole response. 0s is none, and "" leaves the field out for gateways that refuse it.
  requestTimeout: 0s
  annotations: {}

# DNS is always let out, and so is port 443 while the tokenizer comes from the hub.
networkPolicy:
  enabled: false
  # Peers that may call the API. Add your ingress controller or gateway.
  clients:
    - podSelector: {}
  # Peers that may read the metrics.
  scrapers:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules that reach the engines, and your own store or span collector. The default is any pod in the cluster.
  backends:
    - to:
        - namespaceSelector: {}

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# The rules of files/alerts.yaml, for the pods that `serviceMonitor` scrapes.
prometheusRule:
  enabled: false
  labels: {}

# files/dashboard.json, in a ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
