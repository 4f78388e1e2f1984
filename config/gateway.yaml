# Several models on one port: SEEKGATE_CLIENT_KEYS=... seekgate serve --config config/gateway.yaml
# To serve other machines, set client keys and then `host: 0.0.0.0`.
port: 8080
metrics_port: 9090
# client_keys_file: /run/secrets/client-keys

# Callers with their own keys and limits. Changes to this file and to key files take effect without a restart.
# clients:
#   - {name: search, keys_file: /run/secrets/search-keys, models: [deepseek-v4-flash], max_requests: 200}
#   - {name: batch, keys_file: /run/secrets/batch-keys, max_tokens: 8192, priority: 10}

# Takes every model name that is not listed below.
default_model: deepseek-v4-flash

# Every model inherits these.
defaults:
  max_tokens: 65536

models:
  - name: deepseek-v4-flash
    aliases: [deepseek-chat]
    backend: http://127.0.0.1:8000
    profile: v4-preview
    tokenizer: deepseek-ai/DeepSeek-V4-Flash

  - name: deepseek-v3.2
    backend: https://127.0.0.1:8443
    # backend_ca: /etc/seekgate/engine-ca.pem
    # backend_key_file: /run/secrets/engine-key
    engine: tensorrt-llm
    context_length: 163840
    profile: v3.2
    tokenizer: deepseek-ai/DeepSeek-V3.2
    defaults:
      thinking: true
      top_p: 0.95
