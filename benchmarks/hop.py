"""Real vLLM, asked through its own chat route and through seekgate."""

import asyncio
import contextlib
import json
import shlex
import statistics
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import aiohttp
import psutil

from benchmarks import workloads
from benchmarks.answers import Answer, check, require
from benchmarks.apis import CHAT, MODEL, stream_events
from benchmarks.client import Reply, post
from benchmarks.processes import TOOLS, cpu_seconds, free_ports, require_alive, running, scratch_folder
from benchmarks.report import Report
from benchmarks.tables import Figures, markdown, medians
from benchmarks.workloads import Conversation, Json
from tests.support import tiny_model
from tests.support.proxy import eventually
from tests.support.real_engines import START_DEADLINE, VLLM_ENVIRONMENT

_VLLM = (
    "{python} -m vllm.entrypoints.launchers.api_server.entry --model {model} --host 127.0.0.1 --port {engine_port}"
    f" --served-model-name {MODEL} --dtype float32 --enforce-eager --max-model-len 200000 --max-num-seqs 8"
    " --enable-prompt-tokens-details --enable-scale-out --tokenizer-mode deepseek_v4"
    " --enable-auto-tool-choice --tool-call-parser deepseek_v4 --reasoning-parser deepseek_v4"
)
_SEEKGATE_FLAGS = " serve --backend http://127.0.0.1:{engine_port} --tokenizer {model} --port {port} --profile v4-0731"
_VARIANTS = {"Stock": {}, "With fastokens": {"VLLM_USE_FASTOKENS": "1"}}
# With a sliding window, two cores can prefill 120k tokens.
_WINDOWED = {
    "architectures": ["MistralForCausalLM"],
    "model_type": "mistral",
    "sliding_window": 64,
    "max_position_embeddings": 262144,
}
_FIRST_TURN = 90
_TIMED_TURNS = 15
_FEW_TOKENS = 2
_STREAMS = 8
_BATCHES = 4

_WEATHER = Conversation(
    [{"role": "user", "content": "What is the weather?"}],
    [{"name": tiny_model.TOOL_NAME, "description": "Forecasts.", "parameters": tiny_model.PARAMETERS}],
)
_FORECAST_CALL = Answer(tiny_model.REASONING, tiny_model.ANSWER, tiny_model.TOOL_NAME, tiny_model.ARGUMENTS, True)

_OWN_WAIT = "Its own chat route, ms"
_PROXIED_WAIT = "Through seekgate, ms"
_WAIT_HEADINGS = (_OWN_WAIT, _PROXIED_WAIT, "Times sooner")


@dataclass(frozen=True)
class _Server:
    session: aiohttp.ClientSession
    process: psutil.Process
    """For vLLM this is its front end. The model runs in a child."""

    async def ask(self, conversation: Conversation, max_tokens: int) -> Reply:
        usage = {"stream_options": {"include_usage": True}}
        return await post(self.session, CHAT.path, CHAT.body(conversation, max_tokens, stream=True, extra=usage))


async def hop(program: str, rounds: int, report: Report) -> None:
    with scratch_folder() as scratch:
        model = scratch / MODEL
        tiny_model.build_tiny_model(model)
        config = model / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | _WINDOWED))
        measures = {name: partial(_measure, program, model, variables) for name, variables in _VARIANTS.items()}
        rows = await medians(measures, rounds)
    waits = {name: {heading: row.pop(heading) for heading in _WAIT_HEADINGS} for name, row in rows.items()}
    report.add_table("The wait for the first token", markdown("vLLM", waits))
    report.add_table("CPU for each streamed token", markdown("vLLM", rows))


async def _measure(program: str, model: Path, variables: dict[str, str]) -> Figures:
    ports = free_ports("port", "engine_port")
    names = ports | {"python": shlex.quote(str(TOOLS / "vllm/bin/python")), "model": shlex.quote(str(model))}
    vllm_command = _VLLM.format(**names)
    proxy_command = program + _SEEKGATE_FLAGS.format(**names)
    async with (
        _serving(vllm_command, ports["engine_port"], model.parent, VLLM_ENVIRONMENT | variables) as vllm,
        _serving(proxy_command, ports["port"], model.parent, {}) as proxy,
    ):
        waits = await _first_token_waits(vllm, proxy)
        (own,) = await _token_us(vllm, [vllm.process])
        behind_proxy, in_proxy = await _token_us(proxy, [vllm.process, proxy.process])
    return waits | {
        "Its front end on its own chat route, µs": own,
        "Its front end behind seekgate, µs": behind_proxy,
        "seekgate, µs": in_proxy,
    }


@contextlib.asynccontextmanager
async def _serving(command: str, port: str, scratch: Path, variables: dict[str, str]) -> AsyncIterator[_Server]:
    async def is_ready() -> bool:
        require_alive(process)
        with contextlib.suppress(aiohttp.ClientConnectionError):
            async with session.get("/health") as response:
                return response.ok
        return False

    with running(command, scratch, variables) as process:
        async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
            await eventually(is_ready, START_DEADLINE)
            yield _Server(session, process)


async def _first_token_waits(vllm: _Server, proxy: _Server) -> Figures:
    own_waits = []
    proxied_waits = []
    for turns in range(_FIRST_TURN, _FIRST_TURN + _TIMED_TURNS + 1):
        conversation = workloads.agent(5, turns)
        # The model reads the new tokens here, so that neither timed request does that work.
        await vllm.ask(conversation, _FEW_TOKENS)
        own = await vllm.ask(conversation, _FEW_TOKENS)
        proxied = await proxy.ask(conversation, _FEW_TOKENS)
        check(_usage(proxied)["prompt_tokens"], _usage(own)["prompt_tokens"])
        own_waits.append(_first_token_ms(own))
        proxied_waits.append(_first_token_ms(proxied))
    # The first turn is new to the proxy.
    own_wait = statistics.median(own_waits[1:])
    proxied_wait = statistics.median(proxied_waits[1:])
    return dict(zip(_WAIT_HEADINGS, (own_wait, proxied_wait, own_wait / proxied_wait), strict=True))


def _first_token_ms(reply: Reply) -> float:
    usage = _usage(reply)
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    require(cached > 0.99 * usage["prompt_tokens"], f"the prompt was not in the engine's cache: {usage}")
    _check_cut_short(reply, tiny_model.FINAL_REASONING)
    return (reply.reasoning_arrivals()[0].time - reply.sent_at) * 1e3


async def _token_us(server: _Server, processes: list[psutil.Process]) -> list[float]:
    """For each process, what whole answers cost more than answers that are cut short, for each further token."""

    async def ask_many(max_tokens: int) -> tuple[list[Reply], list[float]]:
        before = [cpu_seconds(process) for process in processes]
        replies = []
        for _ in range(_BATCHES):
            replies += await asyncio.gather(*(server.ask(_WEATHER, max_tokens) for _ in range(_STREAMS)))
        return replies, [cpu_seconds(process) - start for process, start in zip(processes, before, strict=True)]

    await server.ask(_WEATHER, 1000)
    short_replies, short_costs = await ask_many(_FEW_TOKENS)
    whole_replies, whole_costs = await ask_many(1000)
    for reply in short_replies:
        _check_cut_short(reply, tiny_model.REASONING)
    for reply in whole_replies:
        check(CHAT.answer(reply.body, stream=True), _FORECAST_CALL)
    tokens = sum(_usage(reply)["completion_tokens"] - _FEW_TOKENS for reply in whole_replies)
    return [(whole - short) / tokens * 1e6 for whole, short in zip(whole_costs, short_costs, strict=True)]


def _check_cut_short(reply: Reply, reasoning: str) -> None:
    """The model's first tokens are whole words."""
    check(CHAT.answer(reply.body, stream=True).reasoning.split(), reasoning.split()[:_FEW_TOKENS])


def _usage(reply: Reply) -> Json:
    *_, last = stream_events(reply.body)
    return last["usage"]
