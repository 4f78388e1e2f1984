"""The spans that a receiver gets."""

import asyncio
import os
import pty
import re
import termios
from pathlib import Path

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from seekgate.telemetry.metrics import Metrics
from seekgate.telemetry.readers import Telemetry
from seekgate.telemetry.record import RequestRecord
from seekgate.transport.listener import listening
from seekgate_rewriters import Cache
from tests.support import records
from tests.support.client import ask
from tests.support.proxy import eventually, free_port, proxied_engine

OTEL_TUI = Path(__file__).parents[3] / ".tools/otlp/bin/otel-tui"
TRACE, CLIENT_SPAN = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
SECRET = "s3cret-words"


def attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


async def test_spans_tie_the_client_to_each_engine_request_and_are_sent_before_the_proxy_exits():
    bodies = []

    async def receive(request):
        bodies.append(await request.content.read())
        return web.Response()

    async with listening(receive, "127.0.0.1", 0) as port:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_BSP_SCHEDULE_DELAY": "600000"}
        async with proxied_engine("v3.2", env=variables) as (proxy, engine):
            engine.script = f"{SECRET} and more</think>Done."
            headers = {"traceparent": f"00-{TRACE}-{CLIENT_SPAN}-01", "x-session-id": "chat-7"}
            reply = await ask(
                proxy, "messages", SECRET, headers=headers, thinking={"type": "enabled", "budget_tokens": 2}
            )
            engine.finish = "abort"
            failed = await ask(proxy)
            failed_line = await records.request_line(proxy, failed.headers["X-Request-Id"])
            await ask(proxy, headers={"traceparent": f"00-{'1' * 32}-{CLIENT_SPAN}-00"})  # not sampled
            proxy.process.terminate()
            assert await proxy.process.wait() == 0

    (exported,) = ExportTraceServiceRequest.FromString(b"".join(bodies)).resource_spans
    assert attributes(exported.resource)["service.name"] == "seekgate"
    *engine_spans, request, failed_engine_span, failed_request = exported.scope_spans[0].spans
    assert (request.name, request.kind) == ("chat deepseek", Span.SPAN_KIND_SERVER)
    assert (request.trace_id.hex(), request.parent_span_id.hex()) == (TRACE, CLIENT_SPAN)
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "vllm",
        "gen_ai.request.model": "deepseek",
        "gen_ai.conversation.id": "chat-7",
        "gen_ai.usage.input_tokens": reply.usage["input"],
        "gen_ai.usage.output_tokens": reply.usage["output"],
        "seekgate.request_id": reply.headers["X-Request-Id"],
    }
    assert attributes(request).items() >= expected.items()
    for span, seen in zip(engine_spans, engine.requests[:2], strict=True):
        assert span.parent_span_id == request.span_id
        assert seen.headers.getall("traceparent") == [f"00-{TRACE}-{span.span_id.hex()}-01"]
        assert request.start_time_unix_nano < span.start_time_unix_nano < span.end_time_unix_nano
    for span in failed_engine_span, failed_request:
        assert (span.status.code, attributes(span)["error.type"]) == (Status.STATUS_CODE_ERROR, "engine_error")
        assert span.trace_id.hex() == failed_line["trace_id"]
    assert SECRET.encode() not in b"".join(bodies)


@pytest.mark.parametrize(
    ("name", "value"),
    [("OTEL_SDK_DISABLED", "true"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")],
)
def test_the_standard_variables_turn_spans_off(monkeypatch, name, value):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv(name, value)
    record = RequestRecord("id", "/route", {})
    Telemetry(Metrics(Cache(0))).request_began(record)
    assert record.traceparent is None


@pytest.mark.slow
async def test_a_proxy_without_spans_or_the_inspector_imports_neither():
    async with proxied_engine("v3.2", env={"PYTHONPROFILEIMPORTTIME": "1"}) as (proxy, _):
        await ask(proxy)
        assert "seekgate.telemetry.metrics" in proxy.log()
        assert not re.search("opentelemetry|seekgate.inspector", proxy.log())


@pytest.mark.otlp
async def test_the_collectors_own_receiver_takes_the_spans(tmp_path):
    port = free_port()
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 250))
    shown = bytearray()
    loop = asyncio.get_running_loop()
    loop.add_reader(screen, lambda: shown.extend(os.read(screen, 1 << 16)))
    viewer = await asyncio.create_subprocess_exec(
        *("setsid", "--ctty", OTEL_TUI, "--host=127.0.0.1", f"--http={port}", f"--grpc={free_port()}"),
        "--disable-internal-metrics",
        env={"TERM": "xterm", "HOME": str(tmp_path), "PATH": os.defpath},
        stdin=terminal,
        stdout=terminal,
    )

    def shows(*texts):
        # The viewer moves the cursor over blanks instead of writing them.
        visible = re.sub(rb"\x1b\[[0-9;?]*[A-Za-z]|\x1b\(B|\s", b"", shown).decode(errors="replace")
        return all(text.replace(" ", "") in visible for text in texts)

    try:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}", "OTEL_BSP_SCHEDULE_DELAY": "100"}
        async with proxied_engine("v3.2", env=variables) as (proxy, _):
            await ask(proxy, headers={"traceparent": f"00-{TRACE}-{CLIENT_SPAN}-01"})
            await eventually(lambda: shows("seekgate", "chat deepseek"), 30)
            os.write(screen, b"\r")  # opens the trace
            await eventually(lambda: shows(TRACE, "text_completion deepseek", "gen_ai.usage.input_tokens"), 30)
    finally:
        loop.remove_reader(screen)
        viewer.kill()
        await viewer.wait()
        os.close(screen)
        os.close(terminal)
