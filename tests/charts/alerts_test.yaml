# For `promtool test rules`. In each test one group of series must fire the alert, and its neighbours must not.
rule_files: [../../charts/seekgate/files/alerts.yaml]
tests:
  - name: every pod of one release is down
    interval: 1m
    input_series:
      - {series: 'up{namespace="a", job="seekgate", instance="1"}', values: 1x4 0x10}
      - {series: 'up{namespace="b", job="seekgate", instance="1"}', values: 0x15}
      - {series: 'up{namespace="b", job="seekgate", instance="2"}', values: 1x15}
      - {series: 'up{namespace="a", job="other", instance="1"}', values: 0x15}
    alert_rule_test:
      - {alertname: SeekgateDown, eval_time: 9m}
      - alertname: SeekgateDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a, job: seekgate}
            exp_annotations: &down
              summary: No seekgate pod can be scraped.
              description: Read the pods' events and logs. Exit code 2 is a fault in the settings.

  - name: no pod exists
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    alert_rule_test:
      - alertname: SeekgateDown
        eval_time: 6m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: *down}

  - name: no pod reaches one engine
    interval: 1m
    input_series:
      - {series: 'seekgate_engine_up{job="seekgate", instance="1", gen_ai_request_model="down"}', values: 0x10}
      - {series: 'seekgate_engine_up{job="seekgate", instance="1", gen_ai_request_model="partly"}', values: 0x10}
      - {series: 'seekgate_engine_up{job="seekgate", instance="2", gen_ai_request_model="partly"}', values: 1x10}
    alert_rule_test:
      - {alertname: SeekgateEngineDown, eval_time: 4m}
      - alertname: SeekgateEngineDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: seekgate, gen_ai_request_model: down}
            exp_annotations:
              summary: No seekgate pod can serve down.
              description: Its engine does not answer, or its tokenizer did not load. The proxy's log says which.

  - name: the service's failures count, and the clients' do not
    interval: 1m
    input_series:
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="failing", gen_ai_operation_name="chat"}
        values: 0+90x20
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="failing", gen_ai_operation_name="chat", error_type="engine_error"}
        values: 0+10x20
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="misused", error_type="invalid_request"}
        values: 0+50x20
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="misused", error_type="cancelled"}
        values: 0+49x20
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="misused", error_type="internal"}
        values: 0+1x20
    alert_rule_test:
      - {alertname: SeekgateRequestsFailing, eval_time: 9m}
      - alertname: SeekgateRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: seekgate, gen_ai_request_model: failing, gen_ai_operation_name: chat}
            exp_annotations:
              summary: 10% of chat requests for failing fail.
              description: The dashboard's error panel shows whether the engine or the proxy is at fault.

  - name: every relayed completion fails, beside a hundred times as much healthy chat
    interval: 1m
    input_series:
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", gen_ai_operation_name="chat"}
        values: 0+200x20
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", gen_ai_operation_name="completions", error_type="engine_error"}
        values: 0+2x20
    alert_rule_test:
      - alertname: SeekgateRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: seekgate, gen_ai_request_model: m, gen_ai_operation_name: completions}
            exp_annotations:
              summary: 100% of completions requests for m fail.
              description: The dashboard's error panel shows whether the engine or the proxy is at fault.

  - name: one engine is stuck from the tenth minute, and every client gives up
    interval: 1m
    input_series:
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", instance="stuck"}
        values: 0+10x10 100x20
      - series: gen_ai_client_inference_usage_output_tokens_total{job="seekgate", gen_ai_request_model="m", instance="stuck"}
        values: 0+1000x10 10000x20
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", instance="stuck", error_type="cancelled"}
        values: 0x10 1+2x20
      - series: gen_ai_client_inference_usage_output_tokens_total{job="seekgate", gen_ai_request_model="m", instance="stuck", error_type="cancelled"}
        values: 0x30
      # Its clients close each stream once they have read enough.
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", instance="impatient", error_type="cancelled"}
        values: 0+10x30
      - series: gen_ai_client_inference_usage_output_tokens_total{job="seekgate", gen_ai_request_model="m", instance="impatient", error_type="cancelled"}
        values: 0+500x30
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", instance="busy"}
        values: 0+10x30
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", instance="busy", error_type="cancelled"}
        values: 0+10x30
      - series: gen_ai_server_request_duration_seconds_count{job="seekgate", gen_ai_request_model="m", instance="quiet", error_type="cancelled"}
        values: 0x12 1x18
    alert_rule_test:
      - {alertname: SeekgateEngineStuck, eval_time: 18m}
      - alertname: SeekgateEngineStuck
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: critical, job: seekgate, instance: stuck, gen_ai_request_model: m}
            exp_annotations:
              summary: Every client of m at stuck gives up without a token.
              description: The engine takes requests but generates nothing. Look at its queue, and restart it if it hangs.

  - name: requests are turned away
    interval: 1m
    input_series:
      - {series: 'seekgate_http_requests_total{job="full-seekgate", status="200"}', values: 0+75x20}
      - {series: 'seekgate_http_requests_total{job="full-seekgate", status="503"}', values: 0+25x20}
      - {series: 'seekgate_http_requests_total{job="calm-seekgate", status="401"}', values: 0+99x20}
      - {series: 'seekgate_http_requests_total{job="calm-seekgate", status="503"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: SeekgateRequestsRefused, eval_time: 9m}
      - alertname: SeekgateRequestsRefused
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: full-seekgate}
            exp_annotations:
              summary: 25% of requests are refused with 503.
              description: The pods are at max_requests, or an engine is away or full.

  - name: first tokens after 35 s are slow, and a steady 25 s or a few stragglers are not
    interval: 1m
    input_series:
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="slow", le="20.0"}
        values: 0+0x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="slow", le="30.0"}
        values: 0+0x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="slow", le="40.0"}
        values: 0+100x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="slow", le="+Inf"}
        values: 0+100x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="steady", le="20.0"}
        values: 0+0x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="steady", le="30.0"}
        values: 0+100x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="steady", le="40.0"}
        values: 0+100x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="steady", le="+Inf"}
        values: 0+100x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="quick", le="20.0"}
        values: 0+96x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="quick", le="30.0"}
        values: 0+96x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="quick", le="40.0"}
        values: 0+96x25
      - series: gen_ai_server_time_to_first_token_seconds_bucket{job="seekgate", gen_ai_request_model="quick", le="+Inf"}
        values: 0+100x25
    alert_rule_test:
      - {alertname: SeekgateSlowFirstToken, eval_time: 14m}
      - alertname: SeekgateSlowFirstToken
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: seekgate, gen_ai_request_model: slow}
            exp_annotations:
              summary: Over 5% of requests for slow wait more than 30 s for a token.
              description: The engine is queueing, or missing its prefix cache. Add engine replicas, or route by prefix.

  - name: malformed tool calls count only when there are enough calls
    interval: 1m
    input_series:
      - {series: 'seekgate_tool_calls_total{job="seekgate", gen_ai_request_model="bad", outcome="clean"}', values: 0+8x60}
      - {series: 'seekgate_tool_calls_total{job="seekgate", gen_ai_request_model="bad", outcome="recovered"}', values: 0+1x60}
      - {series: 'seekgate_tool_calls_total{job="seekgate", gen_ai_request_model="bad", outcome="cut_off"}', values: 0+1x60}
      - {series: 'seekgate_tool_calls_total{job="seekgate", gen_ai_request_model="good", outcome="clean"}', values: 0+99x60}
      - {series: 'seekgate_tool_calls_total{job="seekgate", gen_ai_request_model="good", outcome="recovered"}', values: 0+1x60}
      - {series: 'seekgate_tool_calls_total{job="seekgate", gen_ai_request_model="quiet", outcome="recovered"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: SeekgateToolCallsMalformed, eval_time: 15m}
      - alertname: SeekgateToolCallsMalformed
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: seekgate, gen_ai_request_model: bad}
            exp_annotations:
              summary: 20% of tool calls by bad are not clean.
              description: Recovered and undeclared calls point to a wrong profile or damaged weights, and cut-off calls to a low max_tokens.

  - name: one proxy has lost its store, and another saw it restart
    interval: 1m
    input_series:
      - {series: 'seekgate_store_failures_total{job="seekgate", instance="cut-off"}', values: 0+20x20}
      - {series: 'seekgate_store_failures_total{job="seekgate", instance="blip"}', values: 0x5 40x15}
    alert_rule_test:
      - alertname: SeekgateStoreFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: seekgate, instance: cut-off}
            exp_annotations:
              summary: The proxy at cut-off keeps failing to use its store.
              description: The store is down, slow or full. Responses cannot be continued, and dropped reasoning is lost.

  - name: one proxy keeps dropping log lines, and another dropped a burst
    interval: 1m
    input_series:
      - {series: 'seekgate_dropped_log_lines_total{job="seekgate", instance="blocked"}', values: 0+50x20}
      - {series: 'seekgate_dropped_log_lines_total{job="seekgate", instance="burst"}', values: 0x5 900x15}
    alert_rule_test:
      - alertname: SeekgateLogLinesDropped
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: seekgate, instance: blocked}
            exp_annotations:
              summary: The proxy at blocked is dropping log lines.
              description: Whatever reads its standard error has stopped or is too slow. Requests are still served.

  - name: one proxy is near a full core
    interval: 1m
    input_series:
      - {series: 'process_cpu_seconds_total{job="seekgate", instance="busy"}', values: 0+57x20}
      - {series: 'process_cpu_seconds_total{job="seekgate", instance="calm"}', values: 0+30x20}
      - {series: 'process_cpu_seconds_total{job="other", instance="engine"}', values: 0+600x20}
    alert_rule_test:
      - {alertname: SeekgateSaturated, eval_time: 9m}
      - alertname: SeekgateSaturated
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: warning, job: seekgate, instance: busy}
            exp_annotations:
              summary: The proxy at busy is close to its limit of one core.
              description: Its streams will slow down. Add replicas; more CPU for one pod does not help.
