# SMG in front of the pods of ../sidecar, installed as the release "deepseek" in the same namespace.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: smg
spec:
  # Each router learns for itself which pod has which conversation.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: smg}
  template:
    metadata:
      labels: {app.kubernetes.io/name: smg}
    spec:
      serviceAccountName: smg
      enableServiceLinks: false
      containers:
        - name: smg
          image: registry.example/smg:1.13.0  # EDIT: an image with SMG 1.13
          command: [smg, launch]
          args:
            - --host=0.0.0.0
            - --port=8080
            - --policy=cache_aware
            # The sidecars tokenize. The router only compares text.
            - --disable-tokenizer-autoload
            # Without a key, any caller could register a worker and so read other callers' prompts.
            - --control-plane-api-keys=admin:admin:admin:$(ADMIN_KEY)
            - --health-check-interval-secs=5
            - --worker-startup-check-interval=2
            - --service-discovery
            - --service-discovery-namespace=$(NAMESPACE)
            - --service-discovery-port=8080
            - --selector
            - app.kubernetes.io/name=seekgate-sidecar
            - app.kubernetes.io/instance=deepseek
          env:
            - name: ADMIN_KEY
              valueFrom:
                secretKeyRef: {name: smg, key: admin-key}
            - name: NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readiness, port: http}
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: smg
spec:
  selector: {app.kubernetes.io/name: smg}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: smg
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: smg
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: smg
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: smg}
subjects:
  - {kind: ServiceAccount, name: smg}
