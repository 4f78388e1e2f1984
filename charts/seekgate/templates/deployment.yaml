{{- $container := include "gateway.container" . | fromYaml }}
{{- $selector := include "gateway.selector" (list . "gateway") | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gateway.metadata" (dict "root" . "annotations" (dict "seekgate/replica-count" (int .Values.replicaCount | toString))) | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ include "gateway.replicas" . }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  {{- /* A pod that exits over its settings soon after starting must not replace a working one. */}}
  minReadySeconds: 10
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (dict) $selector .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "gateway.podSpec" . | nindent 6 }}
      {{- /* The margin lets the proxy end the last streams with an error event. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.preStopSeconds .Values.shutdown.drainSeconds 15 }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $ownPods := ternary (dict) (dict "labelSelector" (dict "matchLabels" $selector)) (hasKey . "labelSelector") }}
        {{- list (merge $ownPods .) | toYaml | nindent 8 }}
        {{- end }}
      {{- end }}
      containers:
        {{- include "seekgate.container" $container | nindent 8 }}
      volumes:
        {{- include "seekgate.volumes" $container | nindent 8 }}
        - name: settings
          projected:
            sources:
              {{- include "gateway.settingsSources" . | nindent 14 }}
        {{- with .Values.tokenizer.volume }}
        {{- list (merge (dict "name" "tokenizer") .) | toYaml | nindent 8 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
