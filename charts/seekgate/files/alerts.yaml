# As it stands, this file watches every scrape job with "seekgate" in its name. The chart narrows that to one release.
groups:
  - name: seekgate
    rules:
      - alert: SeekgateDown
        expr: max by (namespace, job) (up{job=~".*seekgate.*"}) == 0 or absent(up{job=~".*seekgate.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No seekgate pod can be scraped.
          description: Read the pods' events and logs. Exit code 2 is a fault in the settings.

      - alert: SeekgateEngineDown
        expr: max by (namespace, job, gen_ai_request_model) (seekgate_engine_up{job=~".*seekgate.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No seekgate pod can serve {{ $labels.gen_ai_request_model }}.
          description: Its engine does not answer, or its tokenizer did not load. The proxy's log says which.

      # A stuck engine still answers its health poll, and clients give up long before the proxy's own timeout.
      # Each pod is judged alone, since a sidecar has an engine of its own.
      - alert: SeekgateEngineStuck
        expr: |
          sum by (namespace, job, instance, gen_ai_request_model) (increase(
            gen_ai_server_request_duration_seconds_count{job=~".*seekgate.*", error_type="cancelled"}[10m])) >= 3
          unless
          sum by (namespace, job, instance, gen_ai_request_model) (increase(
            gen_ai_server_request_duration_seconds_count{job=~".*seekgate.*", error_type=""}[5m])) > 0
          unless
          sum by (namespace, job, instance, gen_ai_request_model) (increase(
            gen_ai_client_inference_usage_output_tokens_total{job=~".*seekgate.*"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Every client of {{ $labels.gen_ai_request_model }} at {{ $labels.instance }} gives up without a token.
          description: The engine takes requests but generates nothing. Look at its queue, and restart it if it hangs.

      # Clients' own mistakes and disconnects are left out. Each API is judged alone, so that a busy one hides no other.
      - alert: SeekgateRequestsFailing
        expr: |
          sum by (namespace, job, gen_ai_request_model, gen_ai_operation_name) (rate(
            gen_ai_server_request_duration_seconds_count{
              job=~".*seekgate.*", error_type=~"unavailable|engine_error|engine_timeout|internal"}[5m]))
          /
          sum by (namespace, job, gen_ai_request_model, gen_ai_operation_name) (rate(
            gen_ai_server_request_duration_seconds_count{job=~".*seekgate.*"}[5m]))
          > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of {{ $labels.gen_ai_operation_name }} requests
            for {{ $labels.gen_ai_request_model }} fail.
          description: The dashboard's error panel shows whether the engine or the proxy is at fault.

      # These are turned away before a model is chosen, so the rule above may not see them.
      - alert: SeekgateRequestsRefused
        expr: |
          sum by (namespace, job) (rate(seekgate_http_requests_total{job=~".*seekgate.*", status="503"}[5m]))
          /
          sum by (namespace, job) (rate(seekgate_http_requests_total{job=~".*seekgate.*"}[5m]))
          > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests are refused with 503."
          description: The pods are at max_requests, or an engine is away or full.

      # Another threshold must also be a bound of the histogram's buckets, such as 10, 20 or 40.
      - alert: SeekgateSlowFirstToken
        expr: |
          histogram_quantile(0.95, sum by (namespace, job, gen_ai_request_model, le) (
            rate(gen_ai_server_time_to_first_token_seconds_bucket{job=~".*seekgate.*"}[5m])))
          > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests for {{ $labels.gen_ai_request_model }} wait more than 30 s for a token.
          description: The engine is queueing, or missing its prefix cache. Add engine replicas, or route by prefix.

      - alert: SeekgateToolCallsMalformed
        expr: |
          sum by (namespace, job, gen_ai_request_model) (
            increase(seekgate_tool_calls_total{job=~".*seekgate.*", outcome!="clean"}[30m]))
          /
          (sum by (namespace, job, gen_ai_request_model) (
            increase(seekgate_tool_calls_total{job=~".*seekgate.*"}[30m])) >= 50)
          > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of tool calls by {{ $labels.gen_ai_request_model }} are not clean."
          description: Recovered and undeclared calls point to a wrong profile or damaged weights, and cut-off calls to a low max_tokens.

      - alert: SeekgateStoreFailing
        expr: increase(seekgate_store_failures_total{job=~".*seekgate.*"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The proxy at {{ $labels.instance }} keeps failing to use its store.
          description: The store is down, slow or full. Responses cannot be continued, and dropped reasoning is lost.

      - alert: SeekgateLogLinesDropped
        expr: increase(seekgate_dropped_log_lines_total{job=~".*seekgate.*"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The proxy at {{ $labels.instance }} is dropping log lines.
          description: Whatever reads its standard error has stopped or is too slow. Requests are still served.

      - alert: SeekgateSaturated
        expr: rate(process_cpu_seconds_total{job=~".*seekgate.*"}[5m]) > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The proxy at {{ $labels.instance }} is close to its limit of one core.
          description: Its streams will slow down. Add replicas; more CPU for one pod does not help.
