"""An agent that goes on from the proxy's own replies, as the store requires."""

import statistics
from dataclasses import replace
from enum import Enum, auto
from random import Random

from benchmarks import workloads
from benchmarks.answers import Answer, Script, check, require
from benchmarks.apis import Api
from benchmarks.client import Client, Cost, post
from benchmarks.harness import FrontEnd, serving
from benchmarks.measures import SEED, small_us
from benchmarks.models import tokenizer_of
from benchmarks.routes import Generate
from benchmarks.tables import Figures
from benchmarks.workloads import Json

_STEP = Script(reasoning=500, text=120, argument=260, tokens_per_event=1000, interval=0)
_AGENTS = 3
_TURNS = 96
_EARLY_TURNS = slice(1, 9)
_LATE_TURNS = slice(-16, None)


class History(Enum):
    """What the agent sends of its earlier turns."""

    WHOLE = auto()
    WITHOUT_REASONING = auto()
    PREVIOUS_RESPONSE_ID = auto()


async def tool_loop(front_end: FrontEnd, api: Api, history: History) -> Figures:
    async with serving(front_end, _STEP) as client:
        await small_us(client, Generate(api), requests=50)
        agents = [await _run_agent(client, api, history, SEED + number) for number in range(_AGENTS)]
    early = [cost for costs in agents for cost in costs[_EARLY_TURNS]]
    late = [cost for costs in agents for cost in costs[_LATE_TURNS]]
    return {
        "Turn at 20k tokens, ms": statistics.mean(cost.cpu_ms for cost in early),
        "Turn at 120k tokens, ms": statistics.mean(cost.cpu_ms for cost in late),
        "Its latency, ms": statistics.median(cost.latency_ms for cost in late),
    }


async def _run_agent(client: Client, api: Api, history: History, seed: int) -> list[Cost]:
    rng = Random(seed)
    conversation = workloads.agent(seed, turns=0)
    system, *_ = conversation.messages
    continuing: Json = {}
    costs = []
    for _ in range(_TURNS):
        body = api.body(conversation, _STEP.max_tokens, stream=True, extra=continuing)
        before = client.cpu_seconds()
        reply = await post(client.session, api.path, body)
        costs.append(Cost((client.cpu_seconds() - before) * 1e3, reply.latency_ms))
        answer = api.answer(reply.body, stream=True)
        check(answer, _STEP.answer(client.model))

        call, result = _turn(answer, workloads.tool_output(rng))
        if history is History.WITHOUT_REASONING:
            del call["reasoning_content"]
        if history is History.PREVIOUS_RESPONSE_ID:
            conversation = replace(conversation, messages=[result])
            continuing = {"previous_response_id": answer.response_id}
        else:
            conversation = replace(conversation, messages=[*conversation.messages, call, result])

    prompt = tokenizer_of(client.model).decode((await client.last_engine_request())["prompt"])
    require(system["content"] in prompt, "the prompt has lost its system message")
    check(prompt.count(answer.reasoning), _TURNS - 1)
    return costs


def _turn(answer: Answer, output: str) -> tuple[Json, Json]:
    call, result = workloads.tool_turn(answer.call_id, answer.tool, answer.arguments)
    return call | {"content": answer.text, "reasoning_content": answer.reasoning}, result | {"content": output}
