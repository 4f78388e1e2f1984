"""Images from a client to the engine, and what happens when the engine refuses them."""

import base64
import io

import pytest
from PIL import Image

from tests.support.checkpoints import vision_checkpoint
from tests.support.engines import ScriptedEngine
from tests.support.proxy import running_proxy

COLOURS = ("red", "green", "blue")


def png(colour):
    file = io.BytesIO()
    Image.new("RGB", (8, 8), colour).save(file, "PNG")
    return file.getvalue()


def image_part(api, colour):
    data = base64.b64encode(png(colour)).decode()
    url = f"data:image/png;base64,{data}"
    return {
        "chat": {"type": "image_url", "image_url": {"url": url}},
        "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
        "responses": {"type": "input_image", "image_url": url},
    }[api.name]


@pytest.fixture(scope="module")
async def deployment():
    async with ScriptedEngine("v4.1", own_route=True, vision=True) as engine:
        flags = "--backend", engine.url, "--profile", "v4.1", "--tokenizer", vision_checkpoint()
        async with running_proxy(*flags) as proxy:
            yield proxy, engine


async def images_that_reach_the_model(deployment, api, refuses):
    proxy, engine = deployment
    engine.reset()
    engine.script = "Colours."
    engine.refuses = lambda _: refuses(engine.requests[-1].images)
    question = {"role": "user", "content": [image_part(api, colour) for colour in COLOURS]}
    status, body = await proxy.post(api.path, api.request(thinking=False) | {api.history: [question]})
    assert (status, api.read(body).text) == (200, "Colours.")
    assert engine.requests[-1].prompt.count("[Image left out") == len(COLOURS) - len(engine.requests[-1].images)
    return list(engine.requests[-1].images)


async def test_images_arrive_in_order(deployment, api):
    assert await images_that_reach_the_model(deployment, api, lambda _: None) == list(map(png, COLOURS))


async def test_past_the_engines_limit_the_newest_images_are_kept(deployment, api):
    def refuses(images):
        return (400, "At most 2 image(s) may be provided in one prompt.") if len(images) > 2 else None

    assert await images_that_reach_the_model(deployment, api, refuses) == [png("green"), png("blue")]


async def test_an_image_that_the_engine_cannot_read_does_not_end_the_conversation(deployment, api):
    def refuses(images):
        return (400, "Failed to load image") if images else None

    assert await images_that_reach_the_model(deployment, api, refuses) == []


async def test_the_model_list_says_that_it_takes_images(deployment):
    proxy, _ = deployment
    async with proxy.http.get("/v1/models") as response:
        assert (await response.json())["data"][0]["input_modalities"] == ["text", "image"]
