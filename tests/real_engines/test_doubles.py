"""The scripted engines of the default test run answer as the real ones do."""

import json

import aiohttp
import pytest

from tests.support.checkpoints import reference_tokenizer
from tests.support.engines import ScriptedEngine
from tests.support.real_engines import CONTEXT
from tests.support.tiny_model import FILLER, FINAL_ANSWER, FINAL_REASONING, PROFILE

pytestmark = pytest.mark.engines

AFTER_RESULT = reference_tokenizer(PROFILE).encode("x</tool_result><｜Assistant｜><think>").ids
FILLER_IDS = reference_tokenizer(PROFILE).encode(FILLER).ids
CASES = {
    "plain": {},
    "usage": {"stream_options": {"include_usage": True}},
    "special tokens kept": {"skip_special_tokens": False},
    "length": {"max_tokens": 3, "stream_options": {"include_usage": True}},
    "stop": {"stop": ["</think>"], "stream_options": {"include_usage": True}},
    "five stops": {"stop": list("VWXYZ")},
    "default limit": {"prompt": FILLER_IDS * (CONTEXT - 30)},
    "limit beyond the context": {"max_tokens": CONTEXT + 1},
    "overflow": {"prompt": FILLER_IDS * (CONTEXT + 1)},
    "unknown field": {"nonsense": 1},
    "unknown model": {"model": "nonsense"},
    "top_p zero": {"top_p": 0},
    "seed too large": {"seed": 2**63},
    "logprobs zero": {"logprobs": 0},
    "logprobs": {"logprobs": 2},
    "too many logprobs": {"logprobs": 21},
}


def read_events(stream):
    return [json.loads(line.removeprefix("data: ")) for line in stream.splitlines() if line.startswith("data: {")]


async def outcome(url, body):
    async with aiohttp.request("POST", f"{url}/v1/completions", json=body) as response:
        if not response.ok:
            return response.status, (await response.json())["error"]["code"]
        events = read_events(await response.text())
    choices = [choice for event in events for choice in event.get("choices", [])]
    return {
        "errors": [event["error"]["code"] for event in events if "error" in event],
        "text": "".join(choice["text"] for choice in choices),
        "ending": [(choice["finish_reason"], choice.get("stop_reason")) for choice in choices[-1:]],
        "logprobs": {key for choice in choices for key in choice["logprobs"] or {}},
        "usage": [(len(e["choices"]), e["usage"]["total_tokens"]) for e in events if e.get("usage")],
    }


@pytest.mark.parametrize("case", CASES)
async def test_the_double_agrees(engine, case):
    body = {"prompt": AFTER_RESULT, "stream": True} | CASES[case]
    async with ScriptedEngine(PROFILE, engine.kind, CONTEXT) as double:
        double.script = f"{FINAL_REASONING}</think>{FINAL_ANSWER}" if body["prompt"] == AFTER_RESULT else FILLER * 99
        assert await outcome(double.url, body) == await outcome(engine.url, body)


OWN_ROUTE_CASES = {
    "plain": {},
    "length": {"max_tokens": 3},
    "stop token": {"stop_token_ids": [reference_tokenizer(PROFILE).token_to_id("</think>")]},
    "stop string": {"stop": ["</think>"]},
    "logprobs": {"logprobs": 2},
}


async def own_route_outcome(url, sampling):
    body = {"token_ids": AFTER_RESULT, "stream": True, "stream_options": {"include_usage": True}}
    body["sampling_params"] = {"max_tokens": 50, "detokenize": False} | sampling
    async with aiohttp.request("POST", f"{url}/inference/v1/generate", json=body) as response:
        if not response.ok:
            return response.status
        events = read_events(await response.text())
    choices = [choice for event in events for choice in event["choices"]]
    entries = [entry for choice in choices for entry in (choice["logprobs"] or {}).get("content", [])]
    return {
        "ids": [token for choice in choices for token in choice["token_ids"]],
        "ending": (choices[-1]["token_ids"][-1], choices[-1]["finish_reason"]),
        "logprobs": [(entry["token_id"], len(entry["top_logprobs"])) for entry in entries],
        "usage": events[-1]["usage"]["total_tokens"],
    }


@pytest.mark.only_on("vllm-generate")
@pytest.mark.parametrize("case", OWN_ROUTE_CASES)
async def test_the_double_agrees_on_vllms_own_route(engine, case):
    async with ScriptedEngine(PROFILE, "vllm", CONTEXT, own_route=True) as double:
        double.script = f"{FINAL_REASONING}</think>{FINAL_ANSWER}"
        sampling = OWN_ROUTE_CASES[case]
        assert await own_route_outcome(double.url, sampling) == await own_route_outcome(engine.url, sampling)
