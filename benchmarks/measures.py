"""The figures that the race and the wide run share."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.client import Client, Cost
from benchmarks.routes import CHAT_STREAM, Generate, Route
from benchmarks.workloads import Conversation, agent, question

SEED = 1000

TURN = "Next turn, ms"
TURN_LATENCY = "Its latency, ms"
COLD = "New conversation, ms"
SMALL = "Small request, µs"
TOKEN = "Streamed token, µs"
MEMORY = "Memory, MB"

_TOKENS_A_SECOND = 5000


@dataclass(frozen=True)
class Sessions:
    cold: Cost
    turn: Cost


async def sessions(
    client: Client, conversations: Sequence[Conversation], turns: int, route: Route = CHAT_STREAM
) -> Sessions:
    """Each conversation for the first time as it stood `turns` ago, then its later turns, interleaved."""
    cold = await client.cost([conversation.earlier(turns) for conversation in conversations], route)
    later = [conversation.earlier(ago) for ago in reversed(range(turns)) for conversation in conversations]
    return Sessions(cold, await client.cost(later, route))


async def agent_sessions(client: Client, route: Route = CHAT_STREAM) -> Sessions:
    """Eight agents of about 120k tokens, after another that has the same system prompt and tools."""
    await client.cost([agent(SEED - 1, 90)], route)
    return await sessions(client, [agent(SEED + at, 96) for at in range(8)], 16, route)


async def small_us(client: Client, route: Route = CHAT_STREAM, requests: int = 2000) -> float:
    return (await client.cost([question(SEED + at) for at in range(requests)], route, concurrency=32)).cpu_ms * 1e3


async def token_us(client: Client, route: Generate) -> float:
    """With as many streams at once as make 5,000 tokens a second."""
    streams = round(_TOKENS_A_SECOND * route.script.interval)
    cost = await client.cost([question(SEED - at) for at in range(streams)], route, concurrency=streams)
    return cost.cpu_ms * 1e3 / len(route.script.ids(client.model))
