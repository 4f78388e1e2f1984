{{- define "gateway.image" -}}
{{- merge (deepCopy .Values.image) (dict "tag" .Chart.AppVersion) | toJson -}}
{{- end }}

{{/* The pod fields that the gateway and its test share. */}}
{{- define "gateway.podSpec" -}}
automountServiceAccountToken: false
{{- /* A Service named seekgate would set SEEKGATE_PORT=tcp://... */}}
enableServiceLinks: false
{{- range $field := list "imagePullSecrets" "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- with .Values.podSecurityContext }}
{{ dict "securityContext" . | toYaml }}
{{- end }}
{{- end }}

{{- define "gateway.replicas" -}}
{{- include "seekgate.replicas" (dict "root" . "name" (include "gateway.name" .) "count" .Values.replicaCount) -}}
{{- end }}

{{/* Not empty if the gateway has one pod at most. */}}
{{- define "gateway.isSingle" -}}
{{- $most := ternary .Values.autoscaling.maxReplicas (include "gateway.replicas" .) .Values.autoscaling.enabled -}}
{{- if le (int $most) 1 }}true{{ end -}}
{{- end }}

{{/* The environment variable that holds Valkey's password. */}}
{{- define "gateway.valkeyPassword" -}}
name: VALKEY_PASSWORD
valueFrom:
  secretKeyRef:
    name: {{ .Values.valkey.password.existingSecret | default (printf "%s-valkey" (include "gateway.name" .)) | quote }}
    key: {{ .Values.valkey.password.key | quote }}
{{- end }}

{{/* The argument of the library's templates, as YAML. */}}
{{- define "gateway.container" -}}
image: {{ include "gateway.image" . }}
host: {{ .Values.listenAddress | quote }}
args: [--config=/etc/seekgate/gateway/settings.yaml]
clientKeys: {{ toJson .Values.clientKeys }}
store: {{ toJson .Values.store }}
{{- if include "gateway.isSingle" . }}
settings: {store: memory}
{{- end }}
offline: {{ include "gateway.offline" . }}
preStopSeconds: {{ int .Values.shutdown.preStopSeconds }}
resources: {{ toJson .Values.resources }}
securityContext: {{ toJson .Values.securityContext }}
env:
  {{- if .Values.valkey.enabled }}
  - {{ include "gateway.valkeyPassword" . | fromYaml | toJson }}
  - name: SEEKGATE_STORE
    value: "redis://:$(VALKEY_PASSWORD)@{{ include "gateway.name" . }}-valkey:6379"
  {{- end }}
  {{- with .Values.tokenizer.hubToken.existingSecret }}
  - name: HF_TOKEN
    valueFrom:
      secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.tokenizer.hubToken.key }}}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
volumeMounts:
  - {name: settings, mountPath: /etc/seekgate/gateway, readOnly: true}
  {{- if .Values.tokenizer.volume }}
  - {name: tokenizer, mountPath: /models, readOnly: true}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
