{{/* The entries of `models`, or one entry for `backend`, as JSON. */}}
{{- define "gateway.models" -}}
{{- if eq (empty .Values.backend.url) (empty .Values.models) -}}
{{- fail "set either backend.url, as in --set backend.url=http://vllm:8000, or models" -}}
{{- end -}}
{{- if and .Values.models (or .Values.backend.apiKey.existingSecret .Values.backend.ca.existingConfigMap) -}}
{{- fail "with models, apiKey and ca belong in each entry's own backend" -}}
{{- end -}}
{{- .Values.models | default (list (dict "backend" .Values.backend)) | toJson -}}
{{- end }}

{{/* The proxy's settings file. Each backend's key and certificates are files beside it. */}}
{{- define "gateway.settings" -}}
{{- $models := include "gateway.models" . | fromJsonArray -}}
{{- range $index, $model := $models -}}
  {{- if ($model.backend.apiKey).existingSecret -}}
    {{- $_ := set $model "backend_key_file" (printf "/etc/seekgate/gateway/backend-%d.key" $index) -}}
  {{- end -}}
  {{- if ($model.backend.ca).existingConfigMap -}}
    {{- $_ := set $model "backend_ca" (printf "/etc/seekgate/gateway/backend-%d.pem" $index) -}}
  {{- end -}}
  {{- $_ := set $model "backend" $model.backend.url -}}
{{- end -}}
{{- $settings := ternary (first $models) (dict "models" $models) (empty .Values.models) -}}
{{- if and .Values.tokenizer.volume (not .Values.models) -}}
  {{- $_ := set $settings "tokenizer" "/models" -}}
{{- end -}}
{{- $_ := set $settings "drain_timeout" .Values.shutdown.drainSeconds -}}
{{- mergeOverwrite $settings .Values.settings | toYaml -}}
{{- end }}

{{/* The sources of the volume that holds those files. */}}
{{- define "gateway.settingsSources" -}}
- configMap:
    name: {{ include "gateway.name" . | quote }}
{{- range $index, $model := include "gateway.models" . | fromJsonArray }}
{{- with ($model.backend.apiKey).existingSecret }}
- secret:
    name: {{ quote . }}
    items:
      - key: {{ $model.backend.apiKey.key | default $.Values.backend.apiKey.key | quote }}
        path: backend-{{ $index }}.key
{{- end }}
{{- with ($model.backend.ca).existingConfigMap }}
- configMap:
    name: {{ quote . }}
    items:
      - key: {{ $model.backend.ca.key | default $.Values.backend.ca.key | quote }}
        path: backend-{{ $index }}.pem
{{- end }}
{{- end }}
{{- end }}

{{/* A JSON list of each {existingSecret, key} that opens the gateway: the clients' keys, or else the engines'. */}}
{{- define "gateway.accessKeys" -}}
{{- $keys := list -}}
{{- range include "gateway.models" . | fromJsonArray -}}
  {{- if (.backend.apiKey).existingSecret }}{{ $keys = append $keys (merge .backend.apiKey $.Values.backend.apiKey) }}{{ end -}}
{{- end -}}
{{- ternary $keys (list .Values.clientKeys) (empty .Values.clientKeys.existingSecret) | toJson -}}
{{- end }}

{{- define "gateway.offline" -}}
{{- if or .Values.tokenizer.volume .Values.tokenizer.offline }}true{{ end -}}
{{- end }}
