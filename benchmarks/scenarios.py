"""What each kind of row of the wide run does. Every row gets a fresh proxy."""

import shlex
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace

from prometheus_client.parser import text_string_to_metric_families

from benchmarks import measures, workloads
from benchmarks.answers import Recital, check
from benchmarks.apis import MESSAGES
from benchmarks.client import TICKER, Client
from benchmarks.harness import FrontEnd, serving
from benchmarks.measures import SEED
from benchmarks.routes import CHAT_STREAM, Generate, Inspect, Route, prompt_text
from benchmarks.tables import Figures
from benchmarks.texts import V4, Text
from benchmarks.workloads import Conversation
from tests.support.checkpoints import checkpoint

_MIXED = Recital(120, 120, 120)


async def same_conversation(front_end: FrontEnd, route: Route = CHAT_STREAM) -> Figures:
    async with serving(front_end, _MIXED) as client:
        agents = await measures.agent_sessions(client, route)
        figures = {"turn_ms": agents.turn.cpu_ms, "cold_ms": agents.cold.cpu_ms}
        figures["small_us"] = await measures.small_us(client, route, requests=1000)
        if isinstance(route, Generate):
            figures["token_us"] = await measures.token_us(client, replace(route, recital=_MIXED))
        return figures


async def output(front_end: FrontEnd, recital: Recital) -> Figures:
    async with serving(front_end, recital) as client:
        await measures.small_us(client, requests=100)
        return {"token_us": await measures.token_us(client, Generate(recital=recital))}


async def prompts(front_end: FrontEnd, tokens: int, text: Text) -> Figures:
    count, turns = max(1, min(100, 500_000 // tokens)), 8
    conversations = [workloads.dialogue(SEED + at, tokens, text, turns) for at in range(count)]
    async with serving(front_end) as client:
        await client.cost([workloads.dialogue(SEED - 1, 20_000, text)])
        costs = await measures.sessions(client, conversations, turns)
        return {
            "tokens": await _count_tokens(client, conversations[0].earlier(turns)),
            "cold_ms": costs.cold.cpu_ms,
            "turn_ms": costs.turn.cpu_ms,
            "cold_latency_ms": costs.cold.latency_ms,
            "turn_latency_ms": costs.turn.latency_ms,
        }


async def crowd(front_end: FrontEnd, agents: int, length: int, turns: int, tools: int = 24) -> Figures:
    conversations = [workloads.agent(SEED + at, length, tools) for at in range(agents)]
    async with serving(front_end) as client:
        costs = await measures.sessions(client, conversations, turns)
        async with client.session.get("/metrics") as response:
            metrics = {metric.name: metric for metric in text_string_to_metric_families(await response.text())}
        return {
            "tokens": await _count_tokens(client, conversations[0]),
            "cold_ms": costs.cold.cpu_ms,
            "turn_ms": costs.turn.cpu_ms,
            "cache_mib": metrics["seekgate_cache_bytes"].samples[0].value / 2**20,
            "rss_mb": client.resident_mb(),
        }


async def growth(front_end: FrontEnd, make: Callable[[int], tuple[Conversation, Generate]]) -> Figures:
    """`make` gives the work at a given size."""
    work = [make(size) for size in (200_000, 100_000, 1_000_000)]
    async with serving(front_end, *(route.recital for _, route in work)) as client:
        _warm_up, small, large = [(await client.cost([conversation], route)).cpu_ms for conversation, route in work]
        return {"tenth_ms": small, "full_ms": large, "full / tenth": large / small}


async def pause(front_end: FrontEnd, make: Callable[[], Conversation]) -> Figures:
    conversation = make()
    async with serving(front_end, TICKER) as client:
        longest = await client.longest_pause_ms(conversation)
        return {"pause_ms": longest, "rss_mb": client.resident_mb()}


async def start_up(front_end: FrontEnd) -> Figures:
    async with serving(front_end) as client:
        return {"seconds": client.start_up_seconds}


async def render_command(program: str, counts_tokens: bool) -> Figures:
    conversation = workloads.agent(SEED, 90)
    command = [*shlex.split(program), "render", "--profile", V4]
    command += ["--tokenizer", str(checkpoint(V4))] if counts_tokens else []
    body, started = CHAT_STREAM.body(conversation), time.perf_counter()
    printed = subprocess.run(command, input=body, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - started
    check(printed.decode(), prompt_text(conversation))
    return {"seconds": seconds}


async def _count_tokens(client: Client, conversation: Conversation) -> float:
    route = Inspect(MESSAGES, "count_tokens")
    async with client.session.post(route.path, data=route.body(conversation), raise_for_status=True) as response:
        return float((await response.json())["input_tokens"])
