apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: deepseek
spec:
  parentRefs:
    # Your Gateway. Its implementation must support InferencePool.
    - name: inference-gateway
  rules:
    - matches:
        - path: {type: PathPrefix, value: /v1}
      backendRefs:
        - group: inference.networking.k8s.io
          kind: InferencePool
          name: deepseek-pool
      # No limit on a whole response: reasoning can stream for many minutes.
      timeouts:
        request: 0s
