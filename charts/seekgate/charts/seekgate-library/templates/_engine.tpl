{{/*
The `lifecycle` of the engine's container beside a seekgate sidecar. It needs sh and curl in the engine's image.

Kubernetes stops the engine first, and the sidecar only afterwards. This hook holds back the engine's SIGTERM: first
until routers have dropped the pod, then until the proxy has no request left. An engine's own drain is not enough,
since one client request can take two engine requests. The pod's terminationGracePeriodSeconds bounds the wait.

  metricsPort     default 9090
  sleepSeconds    default 15
*/}}
{{- define "seekgate.engineLifecycle" -}}
preStop:
  exec:
    command:
      - sh
      - -c
      - |
        sleep {{ dig "sleepSeconds" 15 . | int }}
        while curl -s --noproxy '*' http://localhost:{{ .metricsPort | default 9090 | int }}/metrics | grep -q '^seekgate_requests_in_flight [1-9]'
        do sleep 1; done
{{- end }}
