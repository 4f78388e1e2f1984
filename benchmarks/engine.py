"""A scripted engine behind each front end's own protocol: python -m benchmarks.engine PROTOCOL MODEL_FOLDER PORT.

It also runs in the peers' environment, so it imports nothing of the project's.
"""

import asyncio
import json
import re
import sys
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import uvloop
from aiohttp import web

EOS, CONTEXT, VOCABULARY, MAX_BODY = 1, 1 << 20, 129280, 1 << 28
ARCHITECTURE = {"model_type": "deepseek_v4", "architectures": ["DeepseekV4ForCausalLM"], "vocab_size": VOCABULARY}
SCRIPT_FILE, READY_FILE = "script.json", "ready"


class Script:
    def __init__(self, model: Path) -> None:
        self.model = model
        self._recitals = json.loads(model.with_name(SCRIPT_FILE).read_bytes())

    async def events(self, max_tokens: int) -> AsyncIterator[tuple[list[int], str]]:
        interval, events = self._recitals[str(max_tokens)]
        for ids, text in events:
            if interval:
                await asyncio.sleep(interval - time.monotonic() % interval)
            yield ids, text

    def announce(self) -> None:
        self.model.with_name(READY_FILE).touch()


async def serve_http(script: Script, port: int) -> None:
    """As vLLM's /v1/completions."""

    async def models(_: web.Request) -> web.Response:
        card = {"id": script.model.name, "owned_by": "vllm", "root": str(script.model), "max_model_len": CONTEXT}
        return web.json_response({"object": "list", "data": [card]})

    def event(choices: list[dict[str, Any]], usage: dict[str, int] | None = None) -> bytes:
        chunk = {"id": "cmpl-9c1f0b7a52e34d6f", "object": "text_completion", "created": 1798900000}
        chunk |= {"model": script.model.name, "choices": choices, "usage": usage}
        return b"data: %b\n\n" % json.dumps(chunk, separators=(",", ":"), ensure_ascii=False).encode()

    def choice(text: str, finish: str | None = None) -> list[dict[str, Any]]:
        unused = dict.fromkeys(("logprobs", "stop_reason", "prompt_token_ids", "token_ids"))
        return [{"index": 0, "text": text, "finish_reason": finish, **unused}]

    async def completions(request: web.Request) -> web.StreamResponse:
        # Parsing a million ids would pause the other streams, and the front end would get the blame.
        body = await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        max_tokens = re.search(rb'"max_tokens": ?(\d+)', body)
        assert max_tokens
        prompt, sent = body.count(b","), 1
        async for ids, text in script.events(int(max_tokens[1])):
            sent += len(ids)
            await response.write(event(choice(text)))
        usage = {"prompt_tokens": prompt, "completion_tokens": sent, "total_tokens": prompt + sent}
        await response.write_eof(event(choice("", "stop")) + event([], usage) + b"data: [DONE]\n\n")
        return response

    app = web.Application(client_max_size=MAX_BODY)
    app.add_routes([web.post("/v1/completions", completions), web.get("/v1/models", models)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
    script.announce()
    await asyncio.Event().wait()


async def serve_dynamo(script: Script, _port: int) -> None:
    from dynamo.llm import ModelInput, ModelRuntimeConfig, ModelType, WorkerType, register_model
    from dynamo.runtime import DistributedRuntime

    endpoint = DistributedRuntime(asyncio.get_running_loop(), "file", "tcp").endpoint("dynamo.backend.generate")
    config = ModelRuntimeConfig()
    config.tool_call_parser = config.reasoning_parser = "deepseek_v4"
    model = (ModelInput.Tokens, ModelType.Chat, endpoint, str(script.model), script.model.name)
    await register_model(*model, worker_type=WorkerType.Aggregated, runtime_config=config)

    async def generate(request: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
        async for ids, _ in script.events(request["stop_conditions"]["max_tokens"]):
            yield {"token_ids": ids}
        yield {"token_ids": [EOS], "finish_reason": "stop"}

    script.announce()
    await endpoint.serve_endpoint(generate)


async def serve_grpc(script: Script, port: int) -> None:
    """As vLLM's gRPC server, which SMG uses."""
    from grpc import aio
    from smg_grpc_proto.generated import vllm_engine_pb2 as pb
    from smg_grpc_proto.generated import vllm_engine_pb2_grpc as rpc

    async def generate(request: Any, _context: Any) -> AsyncIterator[Any]:
        usage = {"prompt_tokens": len(request.tokenized.input_ids), "completion_tokens": 0}
        async for ids, _ in script.events(request.sampling_params.max_tokens):
            usage["completion_tokens"] += len(ids)
            yield pb.GenerateResponse(chunk={"token_ids": ids, **usage})
        yield pb.GenerateResponse(complete={"finish_reason": "stop", **usage})

    def always(response: Any) -> Any:
        async def handle(_request: Any, _context: Any) -> Any:
            return response

        return handle

    engine = rpc.VllmEngineServicer()
    engine.Generate = generate
    engine.HealthCheck = always(pb.HealthCheckResponse(healthy=True))
    engine.Abort = always(pb.AbortResponse())
    engine.GetServerInfo = always(pb.GetServerInfoResponse(server_type="vllm-grpc"))
    engine.GetModelInfo = always(
        pb.GetModelInfoResponse(
            model_path=str(script.model),
            tokenizer_path=str(script.model),
            served_model_name=script.model.name,
            is_generation=True,
            max_context_length=CONTEXT,
            max_req_input_len=CONTEXT,
            eos_token_ids=[EOS],
            **ARCHITECTURE,
        )
    )
    server = aio.server(options=[("grpc.max_receive_message_length", MAX_BODY)])
    rpc.add_VllmEngineServicer_to_server(engine, server)
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    script.announce()
    await server.wait_for_termination()


if __name__ == "__main__":
    protocol, folder, number = sys.argv[1:]
    serve = {"http": serve_http, "dynamo": serve_dynamo, "grpc": serve_grpc}[protocol]
    uvloop.run(serve(Script(Path(folder)), int(number)))
