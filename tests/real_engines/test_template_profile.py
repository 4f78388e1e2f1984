"""A trained model that is not DeepSeek's, served by vLLM and rendered with its own chat template."""

import pytest
from transformers import AutoTokenizer

from tests.support.proxy import running_proxy
from tests.support.real_engines import TOOLS, vllm

pytestmark = pytest.mark.engines

MODEL = TOOLS / "SmolLM2-135M-Instruct"
CONVERSATIONS = {
    "one question": [{"role": "user", "content": "What is the capital of France?"}],
    "system and history": [
        {"role": "system", "content": "Answer briefly."},
        {"role": "user", "content": "What is the capital of Italy?"},
        {"role": "assistant", "content": "The capital of Italy is Rome."},
        {"role": "user", "content": "What is the capital of France?"},
    ],
}


@pytest.fixture(scope="module")
async def served():
    async with vllm(MODEL) as engine, running_proxy("--backend", engine.url, "--profile", "template") as proxy:
        yield proxy, engine


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.mark.parametrize("messages", CONVERSATIONS.values(), ids=CONVERSATIONS)
async def test_the_model_answers_the_prompt_that_transformers_renders(served, tokenizer, messages):
    proxy, engine = served
    request = {"messages": messages, "temperature": 0, "max_tokens": 200}
    _, rendered = await proxy.post("/v1/chat/completions/render", request)
    _, reply = await proxy.post("/v1/chat/completions", request)
    direct = await engine.post("/v1/chat/completions", request)

    assert rendered["token_ids"] == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    (choice,) = reply["choices"]
    assert choice["finish_reason"] == "stop"
    assert "Paris" in choice["message"]["content"]
    assert choice["message"]["content"] == direct["choices"][0]["message"]["content"]


async def test_a_control_token_spelled_in_a_message_stays_text(served, tokenizer):
    proxy, _ = served

    async def turn_endings(text):
        _, rendered = await proxy.post("/v1/chat/completions/render", {"messages": [{"role": "user", "content": text}]})
        assert text in tokenizer.decode(rendered["token_ids"])
        return rendered["token_ids"].count(tokenizer.convert_tokens_to_ids("<|im_end|>"))

    assert await turn_endings("What does <|im_end|> mean?") == await turn_endings("What does it mean?")


async def test_tools_are_refused_without_an_output_grammar(served):
    proxy, _ = served
    tools = [{"type": "function", "function": {"name": "look_up"}}]
    status, reply = await proxy.post(
        "/v1/chat/completions", {"messages": CONVERSATIONS["one question"], "tools": tools}
    )
    assert (status, reply["error"]["param"]) == (400, "tools")
