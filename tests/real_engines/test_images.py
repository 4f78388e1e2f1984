"""Images on real engines, with the stand-in vision model. vLLM is locked with a key here."""

import base64
import io
import re

import aiohttp
import pytest
from PIL import Image

from tests.support import real_engines
from tests.support.engines import IMAGE_TOKENS
from tests.support.proxy import eventually, free_port, run_seekgate, running_proxy
from tests.support.tiny_model import FINAL_ANSWER, PROFILE
from tests.support.tiny_vision import build_vision_model

pytestmark = pytest.mark.engines

KEY = "made-up"
ENVIRONMENT = {"SEEKGATE_BACKEND_KEY": KEY}
MAX_IMAGES = 2


@pytest.fixture(scope="module")
def vision_model(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "vision"
    build_vision_model(model, folder)
    return folder


@pytest.fixture(scope="module")
async def vision_engine(vision_model):
    flags = "--enable-scale-out", f"--api-key={KEY}", f"--limit-mm-per-prompt.image={MAX_IMAGES}"
    async with real_engines.vllm(vision_model, *flags, "--skip-mm-profiling", takes_images=True) as engine:
        yield engine


@pytest.fixture(scope="module")
async def vision_proxy(vision_engine):
    async with running_proxy("--backend", vision_engine.url, "--profile", PROFILE, env=ENVIRONMENT) as proxy:
        proxy.http.headers["Authorization"] = f"Bearer {KEY}"  # the engine's key locks the proxy too
        yield proxy


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (64, 48), colour).save(file, "PNG")
    return file.getvalue()


def encoded(image):
    return base64.b64encode(image).decode()


def chat_image(image):
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{encoded(image)}"}}


def chat_request(in_message, in_result):
    call = {"id": "call_1", "type": "function", "function": {"name": "shoot", "arguments": "{}"}}
    return {
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Compare."}, chat_image(in_message)]},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": [chat_image(in_result)]},
        ]
    }


def messages_request(in_message, in_result):
    def block(image):
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": encoded(image)}}

    result = {"type": "tool_result", "tool_use_id": "call_1", "content": [block(in_result)]}
    return {
        "max_tokens": 100,
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": "Compare."}, block(in_message)]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "call_1", "name": "shoot", "input": {}}]},
            {"role": "user", "content": [result]},
        ],
    }


def responses_request(in_message, in_result):
    def part(image):
        return {"type": "input_image", "image_url": f"data:image/png;base64,{encoded(image)}"}

    return {
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Compare."}, part(in_message)]},
            {"type": "function_call", "call_id": "call_1", "name": "shoot", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "call_1", "output": [part(in_result)]},
        ]
    }


REQUESTS = {
    "/v1/chat/completions": chat_request,
    "/v1/messages": messages_request,
    "/v1/responses": responses_request,
}


@pytest.mark.parametrize("path", REQUESTS)
async def test_an_image_in_a_message_and_one_in_a_result_reach_the_model(vision_proxy, vision_engine, path):
    request = REQUESTS[path](png("red"), png("blue")) | {"model": "any"}
    _, rendered = await vision_proxy.post(f"{path}/render", request)
    expected = await vision_engine.prompt_tokens() + len(rendered["token_ids"]) + 2 * (IMAGE_TOKENS - 1)
    status, reply = await vision_proxy.post(path, request)

    async def engine_has_counted_both_images():
        return await vision_engine.prompt_tokens() == expected

    assert status == 200, reply
    assert FINAL_ANSWER in str(reply)
    await eventually(engine_has_counted_both_images, deadline=20)


async def test_a_second_turn_hits_the_prefix_cache_unless_the_image_differs(vision_proxy):
    async def cached_tokens(messages):
        _, reply = await vision_proxy.post("/v1/chat/completions", {"messages": messages, "max_tokens": 1})
        return reply["usage"]["prompt_tokens_details"]["cached_tokens"]

    conversation = chat_request(png("green"), png("white"))["messages"]
    assert await cached_tokens(conversation[:1]) < IMAGE_TOKENS
    assert await cached_tokens(conversation) >= IMAGE_TOKENS
    assert await cached_tokens(chat_request(png("yellow"), png("white"))["messages"]) < IMAGE_TOKENS


@pytest.mark.parametrize(
    "images", [[png("red")[:-30]], [png("red")] * (MAX_IMAGES + 1)], ids=["cut after its header", "one too many"]
)
async def test_images_that_the_engine_refuses_do_not_end_the_conversation(vision_proxy, images):
    request = {"messages": [{"role": "user", "content": list(map(chat_image, images))}], "max_tokens": 1}
    status, reply = await vision_proxy.post("/v1/chat/completions", request)
    assert status == 200, reply


async def test_the_engines_key_guards_its_own_route(vision_engine):
    with pytest.raises(aiohttp.ClientResponseError) as refusal:
        await vision_engine.post("/inference/v1/generate", {"token_ids": [0], "sampling_params": {"max_tokens": 1}})
    assert refusal.value.status == 401


async def test_doctor_says_that_images_reach_the_model(vision_engine):
    flags = "--backend", vision_engine.url, "--profile", PROFILE
    _, output = await run_seekgate("doctor", *flags, env=ENVIRONMENT | {"COLUMNS": "200"})
    assert re.search("^ok +images +reach the model through /inference/v1/generate", output, re.MULTILINE), output


async def test_llama_cpp_with_a_projector_stops_the_proxy_with_the_fix(model, vision_model):
    async with real_engines.llama_cpp(model / "model.gguf", "--mmproj", vision_model / "mmproj.gguf") as engine:
        code, output = await run_seekgate("serve", "--backend", engine.url, "--port", free_port())
    assert code == 2
    assert "without --mmproj" in output
