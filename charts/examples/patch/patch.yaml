# Adds the sidecar to a Deployment that another chart owns. Edit the lines marked EDIT, then:
#   kubectl patch deployment vllm --patch-file patch.yaml
# It also works as a Kustomize patch, and so in a post-renderer.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm  # EDIT: the Deployment
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 660
      containers:
        - name: vllm  # EDIT: the engine's container
          # The engine stops before the sidecar, so it waits for the proxy's last request. Needs sh and curl.
          lifecycle:
            preStop:
              exec:
                command:
                  - sh
                  - -c
                  - |
                    sleep 15
                    while curl -s --noproxy '*' http://localhost:9090/metrics | grep -q '^seekgate_requests_in_flight [1-9]'
                    do sleep 1; done
      initContainers:
        - name: seekgate
          image: seekgate:0.2.0  # EDIT: your build
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          args: [serve, --host=0.0.0.0, --port=8080, --metrics-port=9090]
          env:
            - name: SEEKGATE_BACKEND
              value: http://127.0.0.1:8000  # EDIT: the engine's port
            - name: SEEKGATE_PROFILE
              value: v4-0731  # EDIT: the checkpoint's profile
            - name: SEEKGATE_READINESS
              value: engine
            - name: SEEKGATE_STORE
              value: none  # EDIT: memory for one replica, or the URL of a Valkey that all share
            - name: SEEKGATE_TOKENIZER
              value: /models/DeepSeek-V4-Flash-0731  # EDIT: the checkpoint's folder
            - name: HF_HUB_OFFLINE
              value: "1"
          ports:
            - {name: seekgate, containerPort: 8080}
            - {name: seekgate-prom, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: seekgate}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: seekgate}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: seekgate}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: seekgate-tmp, mountPath: /tmp}
            - {name: models, mountPath: /models, readOnly: true}  # EDIT: `name` is the pod's model volume
      volumes:
        - name: seekgate-tmp
          emptyDir: {sizeLimit: 1Gi}
