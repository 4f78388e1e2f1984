# Values for ../sidecar, on top of its vllm.yaml, as the release "deepseek".
replicas: 4
engine:
  # The endpoint picker reads queue and KV cache gauges from the engine's own port.
  peers:
    - podSelector:
        matchLabels: {llm-d-router-gateway: deepseek-pool-epp}
