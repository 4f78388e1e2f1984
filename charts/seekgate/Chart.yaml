apiVersion: v2
name: seekgate
description: A gateway that gives agents exact DeepSeek prompts and parsed tool calls on any inference engine
type: application
version: 0.2.0
appVersion: 0.2.0
# The preStop sleep action is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [deepseek, llm, gateway, vllm, tensorrt-llm]
dependencies:
  # Its source lives in charts/, so a fresh clone installs without `helm dependency build`.
  - name: seekgate-library
    version: 0.2.0
