{{/*
The replica count of a Deployment. Takes a dict: root, name and count.

After `kubectl scale`, Helm 4 refuses an upgrade that would set another number. So the live number stays until `count`
changes. The Deployment must carry `count` in its seekgate/replica-count annotation.
*/}}
{{- define "seekgate.replicas" -}}
{{- $live := lookup "apps/v1" "Deployment" .root.Release.Namespace .name -}}
{{- $count := int .count | toString -}}
{{- if and $live (eq (dig "metadata" "annotations" "seekgate/replica-count" $count $live) $count) -}}
{{- int $live.spec.replicas -}}
{{- else -}}
{{- $count -}}
{{- end -}}
{{- end }}
