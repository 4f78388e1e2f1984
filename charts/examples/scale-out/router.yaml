# Values for llm-d's llm-d-router-gateway chart, as the release "deepseek-pool".
# It creates the InferencePool of that name and its endpoint picker.
router:
  modelServers:
    type: vllm
    matchLabels:
      app.kubernetes.io/name: seekgate-sidecar
      app.kubernetes.io/instance: deepseek
    # Requests go to the sidecar.
    targetPorts:
      - number: 8080
  epp:
    pluginsConfigFile: seekgate.yaml
    pluginsConfig:
      apiVersion: llm-d.ai/v1
      kind: EndpointPickerConfig
      plugins:
        # Gauges come from the engine. By default the picker would ask the target port.
        - type: metrics-data-source
          parameters:
            port: 8000
        - type: core-metrics-extractor
        - type: prefix-cache-scorer
        - type: queue-scorer
        - type: kv-cache-utilization-scorer
      schedulingProfiles:
        - name: default
          plugins:
            - {pluginRef: prefix-cache-scorer, weight: 3}
            - {pluginRef: queue-scorer, weight: 2}
            - {pluginRef: kv-cache-utilization-scorer, weight: 2}
