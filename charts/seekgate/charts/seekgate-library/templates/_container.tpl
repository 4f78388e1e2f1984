{{/*
The seekgate container, as one item of `containers` or `initContainers`. Pass the same dict to "seekgate.volumes".

  image             required: {repository, tag or digest, pullPolicy}
  sidecar           true for a native sidecar, which belongs in `initContainers`
  settings          the proxy's settings; they become SEEKGATE_* variables, so a change rolls the pods
  clientKeys        {existingSecret, key}: the keys that clients present, one a line
  store             {existingSecret, key}: the URL of the Valkey or Redis that the pods share. Without it the store
                    is off, since each pod would have its own; a single pod can set `settings.store` to memory
  offline           true forbids downloads from the Hugging Face hub
  host              default 0.0.0.0
  port              default 8080, named "seekgate"
  metricsPort       default 9090, named "seekgate-prom"
  preStopSeconds    a pause before SIGTERM; a sidecar needs none, as it stops after the engine
  resources, securityContext    merged over the defaults; null removes one
  args, env, volumeMounts       appended
*/}}
{{- define "seekgate.container" -}}
{{- $port := .port | default 8080 | int -}}
{{- $metricsPort := .metricsPort | default 9090 | int -}}
{{- /* A gateway that left its Service with the engine would refuse connections, where it can answer 503. */ -}}
{{- $readiness := ternary "process" "engine" (not .sidecar) -}}
{{- $storeIsSet := (.store).existingSecret -}}
{{- range .env }}{{ $storeIsSet = or $storeIsSet (eq .name "SEEKGATE_STORE") }}{{ end -}}
{{- $settings := merge (dict) (.settings | default dict) (dict "readiness" $readiness "store" "none") -}}
{{- if $storeIsSet }}{{ $_ := unset $settings "store" }}{{ end -}}
- name: seekgate
  image: {{ include "seekgate.image" .image | quote }}
  imagePullPolicy: {{ .image.pullPolicy | default "IfNotPresent" | quote }}
  {{- if .sidecar }}
  restartPolicy: Always
  {{- end }}
  args:
    - serve
    - {{ printf "--host=%s" (.host | default "0.0.0.0") | quote }}
    - --port={{ $port }}
    - --metrics-port={{ $metricsPort }}
    {{- range .args }}
    - {{ quote . }}
    {{- end }}
  env:
    {{- range $key, $value := $settings }}
    {{- if not (kindIs "invalid" $value) }}
    - name: {{ printf "SEEKGATE_%s" (upper $key) | quote }}
      {{- /* Kubernetes expands $(NAME) in a value, and turns $$ into $. */}}
      value: {{ ternary $value (toJson $value) (kindIs "string" $value) | replace "$" "$$" | quote }}
    {{- end }}
    {{- end }}
    {{- if (.clientKeys).existingSecret }}
    - name: SEEKGATE_CLIENT_KEYS_FILE
      value: /etc/seekgate/clients/keys
    {{- end }}
    {{- with (.store).existingSecret }}
    - name: SEEKGATE_STORE
      valueFrom:
        secretKeyRef: {name: {{ quote . }}, key: {{ $.store.key | default "url" | quote }}}
    {{- end }}
    {{- if .offline }}
    - name: HF_HUB_OFFLINE
      value: "1"
    {{- end }}
    {{- with .env }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- /* Port names must be unique in a pod, and an engine's is often "http" or "metrics". */}}
  ports:
    - name: seekgate
      containerPort: {{ $port }}
    - name: seekgate-prom
      containerPort: {{ $metricsPort }}
  {{- /* An engine starts only after this probe passes, so it must not depend on the engine. */}}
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
  {{- with .preStopSeconds }}
  lifecycle:
    preStop:
      sleep:
        seconds: {{ int . }}
  {{- end }}
  resources:
    {{- include "seekgate.resources" .resources | nindent 4 }}
  securityContext:
    {{- include "seekgate.securityContext" .securityContext | nindent 4 }}
  terminationMessagePolicy: FallbackToLogsOnError
  volumeMounts:
    - name: seekgate-tmp
      mountPath: /tmp
    {{- if (.clientKeys).existingSecret }}
    - name: seekgate-client-keys
      mountPath: /etc/seekgate/clients
      readOnly: true
    {{- end }}
    {{- with .volumeMounts }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}

{{/* The items that "seekgate.container" needs in the pod's `volumes`. */}}
{{- define "seekgate.volumes" -}}
- name: seekgate-tmp
  emptyDir:
    sizeLimit: 1Gi
{{- with (.clientKeys).existingSecret }}
- name: seekgate-client-keys
  secret:
    secretName: {{ quote . }}
    items:
      - key: {{ $.clientKeys.key | default "keys" | quote }}
        path: keys
{{- end }}
{{- end }}

{{- define "seekgate.image" -}}
{{- required "image.repository is required: no seekgate image is published" .repository -}}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ required "image.tag or image.digest is required" .tag }}{{ end -}}
{{- end }}

{{/* Measured: see the sizing section of docs/scale-out.md. A CPU limit would stall every stream at once. */}}
{{- define "seekgate.resources" -}}
{{- $defaults := dict "requests" (dict "cpu" "250m" "memory" "512Mi") "limits" (dict "memory" "2Gi") -}}
{{- mergeOverwrite $defaults (. | default dict) | toYaml -}}
{{- end }}

{{/* Restricted Pod Security, set on the container so that it holds in someone else's pod. */}}
{{- define "seekgate.securityContext" -}}
{{- $defaults := dict
  "runAsNonRoot" true
  "runAsUser" 65532
  "runAsGroup" 65532
  "allowPrivilegeEscalation" false
  "readOnlyRootFilesystem" true
  "capabilities" (dict "drop" (list "ALL"))
  "seccompProfile" (dict "type" "RuntimeDefault")
-}}
{{- mergeOverwrite $defaults (. | default dict) | toYaml -}}
{{- end }}
