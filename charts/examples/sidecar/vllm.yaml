engine:
  image: vllm/vllm-openai:v0.32.0
  # The image runs `vllm serve`. It needs no tool parser, reasoning parser or chat template.
  args:
    - $(MODEL_PATH)
    - --served-model-name=$(MODEL_NAME)
    - --host=$(ENGINE_HOST)
    - --port=8000
    - --max-model-len=$(CONTEXT_LENGTH)
    # Reports prefix cache hits, for clients' usage and the dashboard.
    - --enable-prompt-tokens-details
    # Opens the route that returns token ids, which halves the wait for a first token and carries images.
    - --enable-scale-out
    # The backend that can hold a strict tool's call to its schema.
    - --structured-outputs-config.backend=xgrammar
    # The default, 0, aborts whatever still runs after the preStop hook.
    - --shutdown-timeout=600
    # The rest depends on the checkpoint and the GPUs.
    - --tensor-parallel-size=8
    - --enable-expert-parallel
    - --kv-cache-dtype=fp8
    - --block-size=256
