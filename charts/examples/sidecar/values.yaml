replicas: 1

# An existing claim that holds the checkpoint in `folder`. Both containers read it at /models.
model:
  claimName: models
  folder: DeepSeek-V4-Flash-0731
  profile: v4-0731
  name: deepseek-v4
  contextLength: 131072

# vllm.yaml and tensorrt-llm.yaml set the image and arguments.
engine:
  image: ""
  # May use $(MODEL_PATH), $(MODEL_NAME), $(CONTEXT_LENGTH) and $(ENGINE_HOST). The port must be 8000.
  args: []
  # Written to /etc/engine/config.yaml.
  config: {}
  # Peers that may reach the engine's own port. With none, it listens on loopback, so nothing gets around the proxy.
  peers: []
  resources:
    limits:
      nvidia.com/gpu: 8

# The argument of the library's "seekgate.container". No image is published: set `repository` to your build.
seekgate:
  image:
    repository: seekgate
    tag: 0.2.0
  settings: {}
  clientKeys:
    existingSecret: ""
  # A Secret whose `url` names a Valkey or Redis. Without one, several replicas have no store.
  store:
    existingSecret: ""

# Covers 15 s for routers to drop the pod, ten minutes of running requests, and both processes' exit.
terminationGracePeriodSeconds: 660
imagePullSecrets: []
nodeSelector: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}

podMonitor:
  enabled: false
  labels: {}
