{{- if .Values.valkey.enabled }}
{{- if .Values.store.existingSecret }}{{ fail "set either store.existingSecret or valkey.enabled" }}{{ end }}
{{- $metadata := include "gateway.metadata" (dict "root" . "suffix" "valkey") }}
{{- $selector := include "gateway.selector" (list . "valkey") }}
{{- $memory := int .Values.valkey.memoryMiB }}
{{- if not .Values.valkey.password.existingSecret }}
{{- $key := .Values.valkey.password.key }}
{{- $live := lookup "v1" "Secret" .Release.Namespace ($metadata | fromYaml).name }}
apiVersion: v1
kind: Secret
metadata:
  {{- $metadata | nindent 2 }}
data:
  {{ quote $key }}: {{ dig "data" $key (randAlphaNum 32 | b64enc) $live | quote }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- $metadata | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two at once would be two stores. */}}
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
    spec:
      {{- include "gateway.podSpec" . | nindent 6 }}
      containers:
        - name: valkey
          image: {{ .Values.valkey.image | quote }}
          command: [valkey-server]
          args:
            - --requirepass
            - $(VALKEY_PASSWORD)
            - --maxmemory
            - {{ $memory }}mb
            - --maxmemory-policy
            - allkeys-lru
            - --save
            - ""
          env:
            - {{ include "gateway.valkeyPassword" . | fromYaml | toJson }}
          ports:
            - {name: valkey, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 3
          livenessProbe:
            tcpSocket: {port: valkey}
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: {{ $memory }}Mi}
            limits: {memory: {{ div (mul $memory 3) 2 }}Mi}
          securityContext:
            {{- include "seekgate.securityContext" .Values.securityContext | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- $metadata | nindent 2 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: valkey, port: 6379, targetPort: valkey}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- $metadata | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- $selector | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: valkey}]
      from:
        - podSelector:
            matchLabels:
              {{- include "gateway.selector" (list . "gateway") | nindent 14 }}
{{- end }}
