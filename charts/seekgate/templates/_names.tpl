{{/* Short enough to take the suffix "-metrics" and still be a Service name. */}}
{{- define "gateway.name" -}}
{{- $name := ternary .Release.Name (printf "%s-seekgate" .Release.Name) (contains "seekgate" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "gateway.selector" -}}
app.kubernetes.io/name: seekgate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* An object's name, namespace, labels and annotations. Takes a dict: root, and optionally name or suffix, labels and annotations. */}}
{{- define "gateway.metadata" -}}
{{- $chart := .root.Chart -}}
{{- $labels := include "gateway.selector" (list .root (.suffix | default "gateway")) | fromYaml -}}
{{- $_ := set $labels "app.kubernetes.io/version" $chart.AppVersion -}}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- $_ := set $labels "helm.sh/chart" (printf "%s-%s" $chart.Name $chart.Version | replace "+" "_" | trunc 63) -}}
name: {{ .name | default (list (include "gateway.name" .root) .suffix | compact | join "-") | quote }}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- merge $labels (.labels | default dict) | toYaml | nindent 2 }}
{{- with .annotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A JSON list of the prefixes under which the APIs answer. Probes and metrics stay inside the cluster. */}}
{{- define "gateway.paths" -}}
["/v1", "/beta", "/anthropic", "/chat", "/completions", "/messages", "/models", "/responses"]
{{- end }}
