"""What each kind of row of the wide run does. Every row gets a fresh proxy."""

import asyncio
import statistics
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import pairwise

from benchmarks import measures, workloads
from benchmarks.answers import Script, check
from benchmarks.apis import MESSAGES, Api
from benchmarks.client import Client, Reply, post
from benchmarks.harness import FrontEnd, serving
from benchmarks.measures import SEED
from benchmarks.routes import CHAT_STREAM, DryRun, Generate, Route
from benchmarks.tables import Figures
from benchmarks.texts import Text
from benchmarks.workloads import Conversation

_MIXED = Script(reasoning=250, text=250, argument=250, interval=0.008)
_WATCHED = Generate(script=Script(reasoning=3000, interval=0.002))
_WATCHED_STREAMS = 4
_QUIET_SECONDS = 3


async def usual_work(
    front_end: FrontEnd, route: Route = CHAT_STREAM, confirm: Callable[[Client], Awaitable[None]] | None = None
) -> Figures:
    """The race's kinds of work. `confirm` is one of the checks in `features`."""
    async with serving(front_end, _MIXED) as client:
        agents = await measures.agent_sessions(client, route)
        figures = {
            measures.TURN: agents.turn.cpu_ms,
            measures.COLD: agents.cold.cpu_ms,
            measures.SMALL: await measures.small_us(client, route, requests=600),
        }
        if isinstance(route, Generate):
            figures[measures.TOKEN] = await measures.token_us(client, replace(route, script=_MIXED))
        if confirm:
            await confirm(client)
        return figures


async def screenshots(front_end: FrontEnd, api: Api, count: int) -> Figures:
    turns = 10
    conversation = workloads.with_screenshots(count, later_turns=turns)
    async with serving(front_end) as client:
        costs = await measures.sessions(client, [conversation], turns, Generate(api))
        check(len((await client.last_engine_request())["content_parts"]), count)
        return {
            measures.TURN: costs.turn.cpu_ms,
            measures.TURN_LATENCY: costs.turn.latency_ms,
            measures.MEMORY: client.resident_mb(),
        }


async def prompts(front_end: FrontEnd, tokens: int, text: Text) -> Figures:
    turns = 8
    count = max(1, min(50, 400_000 // tokens))
    conversations = [workloads.dialogue(SEED + at, tokens, text, turns) for at in range(count)]
    async with serving(front_end) as client:
        await client.cost([workloads.dialogue(SEED - 1, 20_000, text)])
        costs = await measures.sessions(client, conversations, turns)
        return {
            "Tokens": await _count_tokens(client, conversations[0].earlier(turns)),
            measures.COLD: costs.cold.cpu_ms,
            measures.TURN: costs.turn.cpu_ms,
            measures.TURN_LATENCY: costs.turn.latency_ms,
        }


async def crowd(front_end: FrontEnd, agents: int, length: int, turns: int, tools: int = 24) -> Figures:
    conversations = [workloads.agent(SEED + at, length, tools) for at in range(agents)]
    async with serving(front_end) as client:
        costs = await measures.sessions(client, conversations, turns)
        return {
            "Tokens": await _count_tokens(client, conversations[0]),
            measures.COLD: costs.cold.cpu_ms,
            measures.TURN: costs.turn.cpu_ms,
            measures.MEMORY: client.resident_mb(),
        }


async def after_quiet(front_end: FrontEnd) -> Figures:
    """Each request comes alone, after long enough for the proxy to give back whatever it does not keep."""

    async def cpu_ms(conversations: list[Conversation]) -> float:
        costs = []
        for conversation in conversations:
            await asyncio.sleep(_QUIET_SECONDS)
            costs.append((await client.cost([conversation])).cpu_ms)
        return statistics.mean(costs)

    agents = [workloads.agent(SEED + at, 90) for at in range(4)]
    async with serving(front_end) as client:
        await client.cost([workloads.agent(SEED - 1, 90)])
        return {
            measures.COLD: await cpu_ms([agent.earlier(1) for agent in agents]),
            measures.TURN: await cpu_ms(agents),
            "Turn with a 60 kB result, ms": await cpu_ms(
                [workloads.after_long_result(agent, seed, 60_000) for seed, agent in enumerate(agents)]
            ),
        }


async def growth(front_end: FrontEnd, work_of_size: Callable[[int], tuple[Conversation, Generate]]) -> Figures:
    work = [work_of_size(size) for size in (200_000, 100_000, 1_000_000)]
    async with serving(front_end, *(route.script for _, route in work)) as client:
        _warm_up, tenth, whole = [(await client.cost([conversation], route)).cpu_ms for conversation, route in work]
        return {"A tenth of it, ms": tenth, "All of it, ms": whole, "Times as much": whole / tenth}


async def pause(front_end: FrontEnd, make_conversation: Callable[[], Conversation]) -> Figures:
    """The longest silence in the reasoning of other streams, while this request is being served."""
    conversation = make_conversation()
    body = CHAT_STREAM.body(conversation)
    question = workloads.question(0)
    streams: list[Reply] = []

    async def send_large_request() -> Reply:
        await asyncio.sleep(0.1)
        return await post(client.session, CHAT_STREAM.path, body)

    async def watch() -> None:
        while not sending.done():
            streams.append(await post(client.session, _WATCHED.path, _WATCHED.body(question)))

    async with serving(front_end, _WATCHED.script) as client:
        sending = asyncio.create_task(send_large_request())
        await asyncio.gather(*(watch() for _ in range(_WATCHED_STREAMS)))
        reply = await sending
        memory = client.resident_mb()
    CHAT_STREAM.check(reply.body, conversation, client.model)
    for stream in streams:
        _WATCHED.check(stream.body, question, client.model)
    longest = max(
        after.time - before.time
        for stream in streams
        for before, after in pairwise(stream.reasoning_arrivals())
        if after.time > reply.sent_at and before.time < reply.ended_at + 0.05
    )
    return {"Longest pause, ms": longest * 1e3, measures.MEMORY: memory}


async def start_up(front_end: FrontEnd) -> Figures:
    async with serving(front_end) as client:
        return {"To the first answer, s": client.start_up_seconds, measures.MEMORY: client.resident_mb()}


async def _count_tokens(client: Client, conversation: Conversation) -> float:
    route = DryRun(MESSAGES, "count_tokens")
    async with client.session.post(route.path, data=route.body(conversation), raise_for_status=True) as response:
        return float((await response.json())["input_tokens"])
