# The other chart's Service still leads to the engine. Point clients at this one.
apiVersion: v1
kind: Service
metadata:
  name: vllm-seekgate
spec:
  selector:
    app: vllm  # EDIT: the labels of the Deployment's pods
  ports:
    - {name: http, port: 8080, targetPort: 8080}
