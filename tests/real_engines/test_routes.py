"""vLLM's own route beside its /v1/completions, on one running engine."""

import pytest

from tests.support.proxy import running_proxy
from tests.support.tiny_model import ADAPTER, PARAMETERS, TOOL_NAME

pytestmark = [pytest.mark.engines, pytest.mark.only_on("vllm-generate")]

HELLO = {"messages": [{"role": "user", "content": "Hello"}], "temperature": 0}
TOOLS = [{"type": "function", "function": {"name": TOOL_NAME, "parameters": PARAMETERS}}]
STRICT_TOOLS = [{"type": "function", "function": TOOLS[0]["function"] | {"strict": True}}]
NO_THINKING = {"thinking": {"type": "disabled"}}
CASES = {
    "a call": {"tools": TOOLS},
    "a forced call": {"tools": TOOLS, "tool_choice": "required"},
    "a strict call": {"tools": STRICT_TOOLS},
    "a budget": {"tools": TOOLS, "thinking_token_budget": 4},
    "a schema": {"response_format": {"type": "json_object"}},
    "a choice": {"guided_choice": ["Here", "Elsewhere"], **NO_THINKING},
    "a regex": {"guided_regex": "Here is (the|no) code", **NO_THINKING},
    "a stop string": {"stop": ["code"]},
    "a limit": {"max_tokens": 9},
    "a minimum": {"tools": TOOLS, "min_tokens": 5},
    "a bias": {"logit_bias": {"671": 100}, "max_tokens": 1, **NO_THINKING},
    "filters": {"temperature": 1, "top_k": 1, "top_p": 0.5, "min_p": 0.5, "seed": 7, "max_tokens": 9},
    "a priority": {"priority": -3, "max_tokens": 9},
    "log probabilities": {"logprobs": True, "top_logprobs": 1, "max_tokens": 4, **NO_THINKING},
}


@pytest.fixture(scope="module")
async def completions_proxy(flags):
    async with running_proxy(*flags, env={"SEEKGATE_ENGINE_ROUTE": "completions"}) as proxy:
        yield proxy


async def outcome(proxy, request):
    status, reply = await proxy.post("/v1/chat/completions", request)
    assert status == 200, reply
    for call in reply["choices"][0]["message"].get("tool_calls") or ():
        del call["id"]
    return reply["choices"], reply["usage"]


@pytest.mark.parametrize("case", CASES)
async def test_both_routes_give_the_same_reply_and_usage(proxy, completions_proxy, case):
    # A salt for each, so that neither finds the other's prompt in the cache.
    own = await outcome(proxy, HELLO | CASES[case] | {"cache_salt": f"own {case}"})
    assert own == await outcome(completions_proxy, HELLO | CASES[case] | {"cache_salt": f"completions {case}"})


@pytest.mark.parametrize("route", ["auto", "completions"])
async def test_an_adapter_answers_with_its_base_models_context(flags, route):
    async with running_proxy(*flags, "--backend-model", ADAPTER, env={"SEEKGATE_ENGINE_ROUTE": route}) as proxy:
        (choice,), usage = await outcome(proxy, HELLO)
    assert (choice["finish_reason"], usage["completion_tokens"]) == ("stop", 1)
