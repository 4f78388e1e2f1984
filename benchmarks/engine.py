"""A scripted engine behind each front end's own protocol: python -m benchmarks.engine PROTOCOL MODEL_FOLDER PORT.

It also runs in the peers' environment, so it imports nothing of the project's.
"""

import asyncio
import contextlib
import re
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import uvloop
from aiohttp import web

EOS = 1
CONTEXT = 1 << 20
MAX_BODY = 1 << 28
ALTERNATIVES = 5
ARCHITECTURE = {"model_type": "deepseek_v4", "architectures": ["DeepseekV4ForCausalLM"], "vocab_size": 129280}
SCRIPTS_FILE = "scripts.json"
READY_FILE = "ready"

_AFTER_TOOL_NAME = '"tool_0">\n'

Json = dict[str, Any]


class Token(NamedTuple):
    id: int
    text: str


@dataclass(frozen=True, eq=False)
class TokenizedScript:
    interval: float
    events: list[list[Token]]

    @cached_property
    def id_events(self) -> list[list[int]]:
        return [[token.id for token in event] for event in self.events]

    @cached_property
    def length(self) -> int:
        return sum(map(len, self.events))

    @cached_property
    def after_tool_name(self) -> TokenizedScript:
        """What is left to write when the proxy continues a strict call under its grammar."""
        written = ""
        events = []
        for event in self.events:
            left = []
            for token in event:
                if _AFTER_TOOL_NAME in written:
                    left.append(token)
                written += token.text
            events.append(left)
        return TokenizedScript(self.interval, [event for event in events if event])


class Engine:
    def __init__(self, model: Path) -> None:
        self.model = model
        self.scripts = msgspec.json.decode(model.with_name(SCRIPTS_FILE).read_bytes(), type=dict[int, TokenizedScript])
        """By `max_tokens`."""
        self.scripts[1] = TokenizedScript(0, [])  # for the proxy's probes

    def announce(self) -> None:
        self.model.with_name(READY_FILE).touch()


async def _paced[Event](events: Iterable[Event], interval: float) -> AsyncIterator[Event]:
    """All streams get their events in the same steps. One that has fallen behind catches up."""
    due = time.monotonic() // interval * interval if interval else 0
    for event in events:
        if interval:
            due += interval
            await asyncio.sleep(due - time.monotonic())
        yield event


def _text_choice(tokens: list[Token], with_logprobs: bool) -> Json:
    texts = [token.text for token in tokens]
    others = {f" word{rank}": -1.2345678 * rank for rank in range(1, ALTERNATIVES)}
    logprobs = {
        "tokens": texts,
        "token_logprobs": [-0.1234567] * len(texts),
        "top_logprobs": [{text: -0.1234567} | others for text in texts],
    }
    unused = dict.fromkeys(("stop_reason", "prompt_token_ids", "token_ids"))
    return {"text": "".join(texts), "logprobs": logprobs if with_logprobs else None, **unused}


def _ids_choice(tokens: list[Token], with_logprobs: bool) -> Json:
    def entry(token: Token) -> Json:
        top = [{"token_id": token.id + rank, "logprob": -0.1234567 - rank} for rank in range(ALTERNATIVES)]
        return top[0] | {"top_logprobs": top}

    logprobs = {"content": list(map(entry, tokens))} if with_logprobs else None
    return {"token_ids": [token.id for token in tokens], "logprobs": logprobs}


@dataclass(frozen=True, eq=False)
class _Route:
    """One of vLLM's routes for token ids."""

    path: str
    fields: Json
    write_choice: Callable[[list[Token], bool], Json]

    def event(self, tokens: list[Token], with_logprobs: bool, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "finish_reason": finish_reason, **self.write_choice(tokens, with_logprobs)}
        return b"data: %b\n\n" % msgspec.json.encode(self.fields | {"choices": [choice], "usage": None})

    def ending(self, prompt_tokens: int, output_tokens: int) -> bytes:
        usage = {"prompt_tokens": prompt_tokens, "completion_tokens": output_tokens}
        usage["total_tokens"] = prompt_tokens + output_tokens
        usage_event = msgspec.json.encode(self.fields | {"choices": [], "usage": usage})
        return self.event([Token(EOS, "")], False, "stop") + b"data: %b\n\ndata: [DONE]\n\n" % usage_event


_COMPLETIONS = _Route(
    "/v1/completions",
    {"id": "cmpl-9c1f0b7a52e34d6f", "object": "text_completion", "created": 1798900000, "model": "DeepSeek-V4-Pro"},
    _text_choice,
)
_GENERATE = _Route("/inference/v1/generate", {"request_id": "generate-tokens-9c1f0b7a52e34d6f"}, _ids_choice)


@cache
def _encoded_events(route: _Route, script: TokenizedScript, with_logprobs: bool) -> list[bytes]:
    return [route.event(tokens, with_logprobs) for tokens in script.events]


async def serve_http(routes: list[_Route], engine: Engine, port: int) -> None:
    """As vLLM. It also takes spans, and shows the last body of each kind, so that a benchmark can check it."""
    last_bodies: dict[str, bytes] = {}

    async def models(_: web.Request) -> web.Response:
        card = {"id": engine.model.name, "owned_by": "vllm", "root": str(engine.model), "max_model_len": CONTEXT}
        return web.json_response({"object": "list", "data": [card]})

    async def generate(route: _Route, request: web.Request) -> web.StreamResponse:
        # Parsing a million ids would pause the other streams, and the front end would get the blame.
        body = await request.read()
        last_bodies["generation"] = body
        images_start = body.find(b'"content_parts"')
        if images_start >= 0:  # so would searching through images
            body = body[:images_start]
        max_tokens = int(re.search(rb'"max_tokens": ?(\d+)', body)[1])
        if max_tokens in engine.scripts:
            script = engine.scripts[max_tokens]
        else:  # a continuation asks for what is left of its limit
            script = engine.scripts[min(limit for limit in engine.scripts if limit > max_tokens)].after_tool_name
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        with contextlib.suppress(ConnectionError):  # the proxy hangs up when a strict tool is named
            async for event in _paced(_encoded_events(route, script, b'"logprobs":' in body), script.interval):
                await response.write(event)
            await response.write_eof(route.ending(prompt_tokens=body.count(b","), output_tokens=script.length + 1))
        return response

    async def take_spans(request: web.Request) -> web.Response:
        last_bodies["spans"] = await request.read()
        return web.Response()

    async def show_last(request: web.Request) -> web.Response:
        return web.Response(body=last_bodies[request.match_info["kind"]])

    app = web.Application(client_max_size=MAX_BODY)
    app.add_routes(web.post(route.path, partial(generate, route)) for route in routes)
    app.add_routes(
        [web.get("/v1/models", models), web.post("/v1/traces", take_spans), web.get("/last/{kind}", show_last)]
    )
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
    engine.announce()
    await asyncio.Event().wait()


async def serve_dynamo(engine: Engine, _port: int) -> None:
    from dynamo.llm import ModelInput, ModelRuntimeConfig, ModelType, WorkerType, register_model
    from dynamo.runtime import DistributedRuntime

    endpoint = DistributedRuntime(asyncio.get_running_loop(), "file", "tcp").endpoint("dynamo.backend.generate")
    config = ModelRuntimeConfig()
    config.tool_call_parser = "deepseek_v4"
    config.reasoning_parser = "deepseek_v4"
    model = (ModelInput.Tokens, ModelType.Chat, endpoint, str(engine.model), engine.model.name)
    await register_model(*model, worker_type=WorkerType.Aggregated, runtime_config=config)

    async def generate(request: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
        script = engine.scripts[request["stop_conditions"]["max_tokens"]]
        async for ids in _paced(script.id_events, script.interval):
            yield {"token_ids": ids}
        yield {"token_ids": [EOS], "finish_reason": "stop"}

    engine.announce()
    await endpoint.serve_endpoint(generate)


async def serve_grpc(engine: Engine, port: int) -> None:
    """As vLLM's gRPC server, which SMG uses."""
    from grpc import aio
    from smg_grpc_proto.generated import vllm_engine_pb2 as pb
    from smg_grpc_proto.generated import vllm_engine_pb2_grpc as rpc

    async def generate(request: Any, _context: Any) -> AsyncIterator[Any]:
        usage = {"prompt_tokens": len(request.tokenized.input_ids), "completion_tokens": 0}
        script = engine.scripts[request.sampling_params.max_tokens]
        async for ids in _paced(script.id_events, script.interval):
            usage["completion_tokens"] += len(ids)
            yield pb.GenerateResponse(chunk={"token_ids": ids, **usage})
        yield pb.GenerateResponse(complete={"finish_reason": "stop", **usage})

    def always(response: Any) -> Any:
        async def handle(_request: Any, _context: Any) -> Any:
            return response

        return handle

    servicer = rpc.VllmEngineServicer()
    servicer.Generate = generate
    servicer.HealthCheck = always(pb.HealthCheckResponse(healthy=True))
    servicer.Abort = always(pb.AbortResponse())
    servicer.GetServerInfo = always(pb.GetServerInfoResponse(server_type="vllm-grpc"))
    servicer.GetModelInfo = always(
        pb.GetModelInfoResponse(
            model_path=str(engine.model),
            tokenizer_path=str(engine.model),
            served_model_name=engine.model.name,
            is_generation=True,
            max_context_length=CONTEXT,
            max_req_input_len=CONTEXT,
            eos_token_ids=[EOS],
            **ARCHITECTURE,
        )
    )
    server = aio.server(options=[("grpc.max_receive_message_length", MAX_BODY)])
    rpc.add_VllmEngineServicer_to_server(servicer, server)
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    engine.announce()
    await server.wait_for_termination()


PROTOCOLS = {
    "completions": partial(serve_http, [_COMPLETIONS]),
    "generate": partial(serve_http, [_COMPLETIONS, _GENERATE]),
    "dynamo": serve_dynamo,
    "grpc": serve_grpc,
}

if __name__ == "__main__":
    protocol, folder, port_number = sys.argv[1:]
    uvloop.run(PROTOCOLS[protocol](Engine(Path(folder)), int(port_number)))
