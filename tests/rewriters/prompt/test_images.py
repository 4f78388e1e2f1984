import base64
import functools
import io
import json
import random
from dataclasses import replace

import pytest
from PIL import Image

from seekgate_rewriters import Cache, Checkpoint, PromptEncoder
from seekgate_rewriters.prompt.checks import image_probe
from tests.rewriters.rig import calls, ids_of, plan, say, vocabulary
from tests.support.checkpoints import checkpoint, vision_checkpoint

IMG = "<｜deepseek_image｜>"


@functools.cache
def seeing(profile="v4.1"):
    return Checkpoint(vision_checkpoint(profile)).profile(profile)


def picture(size=(1, 1), kind="PNG", noisy=False, **options):
    image = Image.frombytes("L", size, random.Random(0).randbytes(size[0] * size[1])) if noisy else Image.new("1", size)
    file = io.BytesIO()
    image.save(file, kind, **options)
    return base64.b64encode(file.getvalue()).decode()


def image(data=None, url=None):
    return {"type": "image_url", "image_url": {"url": url or f"data:image/png;base64,{data or picture()}"}}


def text(content):
    return {"type": "text", "text": content}


def ask(*parts, profile=None):
    return plan({"messages": [say("user", list(parts))]}, profile or seeing())


def encode(settled, cache=None):
    return PromptEncoder(settled, vocabulary("v4.1"), cache or Cache(0)).encode(1 << 20)


@pytest.mark.parametrize("profile", ["v4.1", "v4.1-1017", "v4-0731"])
@pytest.mark.parametrize(
    ("messages", "expected"),
    [
        ([say("user", [text("A"), image(), image(), text("B")])], f"<｜User｜>A\n\n{IMG}\n\n{IMG}\n\nB<"),
        ([say("user", [image(), text(""), text("B")])], f"<｜User｜>{IMG}\n\n\n\nB<"),
        ([say("tool", [text("shot"), image()])], f"<tool_result>shot\n\n{IMG}</tool_result>"),
        ([say("tool", [image()]), say("user", [image()])], f"<｜User｜><tool_result>{IMG}</tool_result>\n\n{IMG}<"),
    ],
)
def test_an_image_is_one_more_part(profile, messages, expected):
    settled = plan({"messages": messages}, seeing(profile))
    assert expected in "".join(settled.pieces())
    assert len(settled.images) == expected.count(IMG)
    assert not settled.rewrites


def test_images_are_listed_after_the_results_are_sorted():
    first, second = picture((1, 1)), picture((2, 2))
    results = [say("tool", [image(second)], tool_call_id="b"), say("tool", [image(first)], tool_call_id="a")]
    settled = plan({"messages": [say("user", "Look"), calls("a", "b"), *results]}, seeing())
    assert [each.base64.decode() for each in settled.images] == [first, second]


@pytest.mark.parametrize(
    ("size", "tokens"),
    [
        ((1, 1), 184),
        ((640, 480), 206),
        ((1024, 1024), 652),
        ((1280, 720), 578),
        ((1920, 1080), 968),
        ((3024, 4032), 1010),
        ((4032, 3024), 1001),
        ((1, 60000), 1024),
    ],
)
def test_an_image_counts_as_the_positions_that_it_will_take(size, tokens):
    encoded = encode(ask(image(picture(size))))
    assert encoded.first.length == len(ids_of(encoded.first)) - 1 + tokens
    assert encoded.ending_in(["more"]).images == encoded.first.images


def test_a_photograph_counts_in_its_larger_orientation():
    assert ask(image(picture((4032, 3024), "JPEG"))).images[0].tokens == 1010


def test_v4s_vision_model_counts_the_most_that_an_image_can_take():
    assert ask(image(), profile=seeing("v4-0731")).images[0].tokens == 384


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "GIF", "WEBP"])
def test_the_bytes_decide_the_media_type(kind):
    (sent,) = ask(image(picture((300, 300), kind, noisy=True))).images
    assert (sent.media_type, sent.tokens) == (f"image/{kind.lower()}", 184)


def test_a_header_is_found_behind_long_metadata():
    assert ask(image(picture((1024, 1024), "JPEG", icc_profile=bytes(300_000)))).images[0].tokens == 652


@pytest.mark.parametrize(
    "respell",
    [
        lambda data: base64.encodebytes(base64.b64decode(data)).decode(),
        lambda data: base64.urlsafe_b64encode(base64.b64decode(data)).decode().rstrip("="),
        lambda data: f"{data}\r\n\r\n",
    ],
)
def test_base64_may_be_spelled_in_other_ways(respell):
    data = picture((100, 100), noisy=True)
    assert ask(image(respell(data))).images[0].base64.decode() == data


@pytest.mark.parametrize("stray", ['",""', "\\" * 4, "\r\n\r\n", "\0" * 4])
def test_what_follows_a_header_cannot_leave_its_json_string(stray):
    data = picture((100, 100), noisy=True)
    (sent,) = ask(image(data[:8000] + stray + data[8000:])).images
    assert json.loads(b'"%b"' % sent.base64) == data


@pytest.mark.parametrize(
    ("part", "reason"),
    [
        (image(url="https://example.com/cat.png"), "not opened"),
        (image(url="/tmp/cat.png"), "not opened"),
        (image("bm8gaW1hZ2U="), "not a readable"),
        (image("é!"), "not a readable"),
        (image(picture()[:24]), "not a readable"),
        (image(picture(kind="BMP")), "not a readable"),
        (image(picture((8193, 8192))), "pixels"),
        ({"type": "input_audio", "input_audio": {"data": "", "format": "wav"}}, "text and images only"),
    ],
)
def test_what_cannot_be_shown_becomes_a_placeholder_that_says_why(part, reason):
    settled = ask(part, image())
    assert reason in "".join(settled.pieces())
    assert settled.pieces().count(IMG) == len(settled.images) == 1
    assert settled.rewrites == {"attachment_left_out"}


@pytest.mark.parametrize("role", ["system", "developer", "assistant"])
def test_other_roles_keep_a_placeholder(role):
    settled = plan({"messages": [say(role, [image()]), say("user", "Hi")]}, seeing())
    assert "[Image left out: only user messages" in "".join(settled.pieces())
    assert not settled.images


def test_past_the_limit_the_oldest_images_go_several_at_a_time():
    profile = replace(seeing(), vision=replace(seeing().vision, max_images=20))
    parts = [image(picture((width, 1))) for width in range(1, 24)]
    assert [len(ask(*parts[:count], profile=profile).images) for count in (20, 21, 22, 23)] == [20, 19, 20, 19]
    settled = ask(*parts, profile=profile)
    assert settled.images == ask(*parts[4:]).images
    assert "".join(settled.pieces()).count("at most 20 images") == 4


def test_a_model_without_vision_gets_the_placeholder():
    profile = Checkpoint(checkpoint("v4.1")).profile("v4.1")
    assert "[Image left out: this model reads text only]" in "".join(ask(image(), profile=profile).pieces())


def test_text_that_spells_the_image_token_stays_text():
    cache = Cache(1 << 20)
    token = vocabulary("v4.1").control_ids[IMG]
    before = ids_of(encode(ask(image(), text(IMG)), cache).first)
    after = ids_of(encode(ask(text(IMG), image()), cache).first)
    assert before.count(token) == after.count(token) == 1
    assert before.index(token) < after.index(token)


def test_the_cache_holds_no_image_and_serves_any_other_in_its_place():
    cache = Cache(1 << 26)
    for size in (500, 600):
        data = picture((size, size), noisy=True)
        encoded = encode(plan({"messages": [say("user", [image(data)])]}, seeing(), cache), cache)
        assert encoded.first.images[0].base64.decode() == data
    assert cache.hits >= 2
    assert cache.bytes < 10_000


def test_the_probe_holds_one_real_image():
    (sent,) = image_probe(seeing(), vocabulary("v4.1")).images
    assert Image.open(io.BytesIO(base64.b64decode(sent.base64))).getpixel((0, 0)) == (255, 255, 255)
