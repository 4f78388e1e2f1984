"""What the metrics and the summary make of a record."""

from pathlib import Path

import pytest
from prometheus_client import generate_latest

from seekgate.telemetry.metrics import Metrics
from seekgate.telemetry.record import EngineRequestRecord, RequestRecord
from seekgate.telemetry.summary import Summary, summarise
from seekgate_rewriters import Cache
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.events import Usage
from tests.support import proxy
from tests.support.records import counted_usage


def record(headers=None, **fields):
    usual = {"operation": "chat", "engine": "vllm", "model": "m", "status": 200, "started_at": 100, "ended_at": 130}
    return RequestRecord("id", "/route", headers or {}, **usual | fields)


def scrape(metrics):
    return proxy.Metrics(generate_latest(metrics.registry).decode())


def counted(*records):
    metrics = Metrics(Cache(0))
    for one in records:
        metrics.count(one)
    return scrape(metrics)


def test_tokens_are_kept_apart_by_client_and_ending():
    metrics = counted(
        record(client="a", usage=Usage(100, 60, 10, 4), cached_is_known=True),
        record(client="a", usage=Usage(200, 0, 20, 8), status=499),
        record(client="b", usage=Usage(400, 0, 40, 0), operation="completions"),
    )
    assert counted_usage(metrics, client="a", error_type="") == {
        "input": 100,
        "cached": 60,
        "output": 10,
        "reasoning": 4,
    }
    assert counted_usage(metrics, client="a") == {"input": 300, "cached": 60, "output": 30, "reasoning": 12}
    assert counted_usage(metrics, client="b")["input"] == 400
    assert metrics("gen_ai_client_inference_operation_input_tokens_sum") == 500
    assert metrics("seekgate_http_requests_total", client="a", status="499") == 1


@pytest.mark.parametrize("clients_come_first", [True, False])
def test_a_named_clients_counters_start_at_zero(clients_come_first):
    metrics = Metrics(Cache(0))
    steps = [lambda: metrics.start_clients(["a"]), lambda: metrics.start_series("vllm", "m")]
    for step in steps if clients_come_first else reversed(steps):
        step()
    name = "gen_ai_client_inference_usage_output_tokens_total"
    started = [sample for sample in scrape(metrics).samples if sample.name == name and sample.labels["client"] == "a"]
    assert {(sample.labels["error_type"], sample.value) for sample in started} == {("", 0), ("cancelled", 0)}


def test_a_first_token_after_25_seconds_is_known_to_be_under_30():
    metrics = counted(record(usage=Usage(1, 0, 1), engine_requests=[EngineRequestRecord(None, first_event_at=125)]))
    name = "gen_ai_server_time_to_first_token_seconds_bucket"
    assert [metrics(name, le=bound) for bound in ("20.0", "30.0", "+Inf")] == [0, 1, 1]


def test_a_relayed_refusal_is_no_success():
    metrics = counted(record(operation="completions", status=404))
    assert metrics("gen_ai_server_request_duration_seconds_count", error_type="invalid_request") == 1


def test_restored_reasoning_and_dropped_grammars_are_counted_and_logged():
    sent = EngineRequestRecord(None, constraint_was_dropped=True)
    repaired = record(reasoning_restored=3, reasoning_missing=2, engine_requests=[sent])
    metrics = counted(repaired)
    names = ("reasoning_restored", "reasoning_missing", "dropped_grammars")
    assert [metrics(f"seekgate_{name}_total") for name in names] == [3, 2, 1]
    summary = summarise(repaired)
    assert (summary.reasoning_restored, summary.reasoning_missing, summary.grammar_dropped) == (3, 2, True)


@pytest.mark.parametrize(
    ("field", "logged"),
    [
        ("messages[3].content[0].type", "messages[3].content[0].type"),
        ("input[2].call_id", "input[2].call_id"),
        ("tools[0].function.parameters.properties.salary", "tools[0].function.parameters"),
        ("messages[1].content[0].input.salary", "messages[1].content[0].input"),
        ("chat_template_kwargs.salary", "chat_template_kwargs"),
        ("reasoning.my salary is low", "reasoning"),
        ("a" + ".a" * 1000, "a.a.a.a.a.a.a.a"),
        ("Salary", ""),
    ],
)
def test_a_refused_field_is_logged_without_the_clients_own_names(field, logged):
    assert summarise(record(error=BadRequestError("no", field))).field == logged


@pytest.mark.parametrize("text", ["my salary is low", "salary" * 100, "salary\udcff"])
def test_a_header_that_is_no_id_is_not_quoted(text):
    summary = summarise(record({"x-session-id": text, "traceparent": text}))
    assert len(summary.conversation) == 16
    assert "salary" not in str(summary)


def test_the_manual_describes_every_field_of_the_log_line():
    page = (Path(__file__).parents[3] / "docs/debugging.md").read_text("utf-8")
    assert [name for name in Summary.__struct_fields__ if f"`{name}`" not in page] == []
