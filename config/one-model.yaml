# One model: seekgate serve --config config/one-model.yaml
# Only `backend` is required. docs/settings.md lists every setting.
backend: http://127.0.0.1:8000

# Both are found from the engine, if its checkpoint is on this machine or on the Hugging Face hub.
profile: v4-preview
tokenizer: deepseek-ai/DeepSeek-V4-Flash

# For requests that do not say.
defaults:
  reasoning_effort: high
  max_tokens: 65536
