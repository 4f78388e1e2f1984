apiVersion: v2
name: seekgate-sidecar
description: An engine with seekgate as a native sidecar. Install it with vllm.yaml or tensorrt-llm.yaml, or copy it.
type: application
version: 0.2.0
kubeVersion: ">=1.29.0-0"
dependencies:
  - name: seekgate-library
    version: 0.2.0
    repository: file://../../seekgate/charts/seekgate-library
