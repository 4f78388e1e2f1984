engine:
  image: nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc29
  args:
    - trtllm-serve
    - $(MODEL_PATH)
    - --served_model_name=$(MODEL_NAME)
    - --host=$(ENGINE_HOST)
    - --port=8000
    - --max_seq_len=$(CONTEXT_LENGTH)
    - --config=/etc/engine/config.yaml
    # The rest depends on the checkpoint and the GPUs.
    - --tp_size=8
    - --ep_size=8
  config:
    # Without it the engine ignores JSON schemas, and the proxy refuses requests that have one.
    guided_decoding_backend: xgrammar
    # Without it a prompt may be no longer than max_num_tokens.
    enable_chunked_prefill: true
    max_num_tokens: 8192
    kv_cache_config:
      tokens_per_block: 128
