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

{{/* Fails on names that would keep the pods from starting. */}}
{{- define "gateway.checkNames" -}}
{{- $models := list -}}
{{- range .Values.models | default (list .Values.settings) -}}
  {{- range concat (list .name | compact) (.aliases | default list) -}}
    {{- if has . $models }}{{ fail (printf "the model name %q is used twice" .) }}{{ end -}}
    {{- $models = append $models . -}}
  {{- end -}}
{{- end -}}
{{- with .Values.settings.default_model -}}
  {{- if not (has . $models) }}{{ fail (printf "settings.default_model %q is no model's name" .) }}{{ end -}}
{{- end -}}
{{- $clients := list -}}
{{- range $client := .Values.clients -}}
  {{- if has .name $clients }}{{ fail (printf "the client name %q is used twice" .name) }}{{ end -}}
  {{- $clients = append $clients .name -}}
  {{- range .models -}}
    {{- if not (has . $models) }}{{ fail (printf "the client %q may use %q, which is no model's name" $client.name .) }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* The proxy's settings file. Keys and certificates are files beside it, so a changed Secret needs no restart. */}}
{{- define "gateway.settings" -}}
{{- include "gateway.checkNames" . -}}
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
{{- range $index, $client := .Values.clients -}}
  {{- $entry := set (omit $client "keys") "keys_file" (printf "/etc/seekgate/gateway/client-%d.keys" $index) -}}
  {{- $_ := set $settings "clients" (append ($settings.clients | default list) $entry) -}}
{{- end -}}
{{- $_ := set $settings "drain_timeout" .Values.shutdown.drainSeconds -}}
{{- mergeOverwrite $settings .Values.settings | toYaml -}}
{{- end }}

{{/*
The name of the ConfigMap with those settings. It changes with them, because a running proxy reloads its settings file:
a mistake would otherwise reach the working pods too, and not only the first new one.
*/}}
{{- define "gateway.settingsName" -}}
{{ include "gateway.name" . }}-{{ include "gateway.settings" . | sha256sum | trunc 10 }}
{{- end }}

{{/* The sources of the volume that holds those files. */}}
{{- define "gateway.settingsSources" -}}
- configMap:
    name: {{ include "gateway.settingsName" . | quote }}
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
{{- range $index, $client := .Values.clients }}
- secret:
    name: {{ $client.keys.existingSecret | quote }}
    items:
      - key: {{ $client.keys.key | default $.Values.clientKeys.key | quote }}
        path: client-{{ $index }}.keys
{{- end }}
{{- end }}

{{/* A JSON list of each {existingSecret, key} that opens the gateway: the clients' keys, or else the engines'. */}}
{{- define "gateway.accessKeys" -}}
{{- $keys := list -}}
{{- range include "gateway.models" . | fromJsonArray -}}
  {{- if (.backend.apiKey).existingSecret }}{{ $keys = append $keys (merge .backend.apiKey $.Values.backend.apiKey) }}{{ end -}}
{{- end -}}
{{- $clientKeys := ternary (list) (list .Values.clientKeys) (empty .Values.clientKeys.existingSecret) -}}
{{- range .Values.clients }}{{ $clientKeys = append $clientKeys (merge (dict) .keys (pick $.Values.clientKeys "key")) }}{{ end -}}
{{- $clientKeys | default $keys | toJson -}}
{{- end }}

{{- define "gateway.offline" -}}
{{- if or .Values.tokenizer.volume .Values.tokenizer.offline }}true{{ end -}}
{{- end }}
