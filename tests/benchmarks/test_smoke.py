"""The benchmarks compare like with like, and notice a wrong answer. Nothing here is timed."""

import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from benchmarks import texts, workloads
from benchmarks.answers import SHORT, TURNS, WrongAnswerError
from benchmarks.apis import CHAT, MESSAGES, RESPONSES
from benchmarks.chart import Bar, draw
from benchmarks.harness import seekgate, serving
from benchmarks.routes import CHAT_STREAM, Generate, Inspect, prompt_text
from benchmarks.tables import markdown
from seekgate_rewriters import APIS, PROFILES, Cache, Defaults, make_plan

pytestmark = pytest.mark.slow

CLIENT_APIS = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES}
INSPECTIONS = [Inspect(CHAT, "render"), Inspect(MESSAGES, "count_tokens"), Inspect(RESPONSES, "input_tokens")]
GENERATIONS = [Generate(api, stream) for api in CLIENT_APIS.values() for stream in (True, False)]
CONVERSATIONS = {
    "agent": lambda: workloads.agent(1, 3),
    "question": lambda: workloads.question(1),
    "dialogue": lambda: workloads.dialogue(1, 3000, texts.records, short_turns=1),
}


@pytest.fixture(scope="module")
async def client():
    async with serving(seekgate(f"{sys.executable} -m seekgate")) as client:
        yield client


async def reply_to(client, route, conversation):
    async with client.session.post(route.path, data=route.body(conversation), raise_for_status=True) as response:
        return await response.read()


@pytest.mark.parametrize("api", ["messages", "responses"])
@pytest.mark.parametrize("kind", CONVERSATIONS)
def test_every_api_asks_for_the_same_prompt(api, kind):
    conversation = CONVERSATIONS[kind]()
    request = APIS[api].read(Generate(CLIENT_APIS[api]).body(conversation), Cache(0))
    assert "".join(make_plan(request, PROFILES[texts.V4], Defaults()).pieces()) == prompt_text(conversation)


def test_a_later_turn_extends_the_earlier_one():
    assert workloads.agent(1, 5).earlier(2) == workloads.agent(1, 3)


def test_every_profile_is_measured():
    assert TURNS.keys() == PROFILES.keys()


@pytest.mark.parametrize("route", GENERATIONS, ids=lambda route: f"{route.path}-{route.stream}")
@pytest.mark.parametrize(("right", "wrong"), [(b"Note", b"Nose"), (b"tool_0", b"tool_1"), (b"p0", b"p1")])
async def test_a_changed_answer_is_caught(client, route, right, wrong):
    conversation = workloads.question(1)
    raw = await reply_to(client, route, conversation)
    route.check(raw, conversation, client.profile)
    with pytest.raises(WrongAnswerError):
        route.check(raw.replace(right, wrong), conversation, client.profile)


async def test_an_unfinished_stream_is_caught(client):
    conversation = workloads.question(1)
    raw = await reply_to(client, CHAT_STREAM, conversation)
    with pytest.raises(WrongAnswerError):
        CHAT_STREAM.check(raw.replace(b'"finish_reason":"tool_calls"', b'"finish_reason":null'), conversation, texts.V4)


@pytest.mark.parametrize("route", INSPECTIONS, ids=lambda route: route.suffix)
async def test_another_prompt_is_caught(client, route):
    conversation = workloads.agent(1, 3)
    raw = await reply_to(client, route, conversation)
    route.check(raw, conversation, client.profile)
    with pytest.raises(WrongAnswerError):
        route.check(raw, conversation.earlier(1), client.profile)


async def test_a_wrong_answer_gives_no_figure(client):
    other = replace(SHORT, reasoning=SHORT.reasoning + 1, argument=SHORT.argument - 1)
    assert other.max_tokens == SHORT.max_tokens, "the engine must recite SHORT"
    with pytest.raises(WrongAnswerError, match="expected"):
        await client.cost([workloads.question(1)], Generate(recital=other))


def test_a_table_shows_ratios_to_its_baseline():
    table = markdown("Title", "Note", {"base": {"ms": 2, "us": 1500}, "other": {"ms": 3}}, "base")
    assert table.endswith("| base | 2.00 | 1,500 |\n| other | 3.00 (1.50x) |  |\n")


def test_bars_are_as_long_as_their_ratios():
    chart = ElementTree.fromstring(draw("A & B", "", [Bar("one", "", 4), Bar("two", "", 0.5)]))
    _, long, short = (float(shape.get("width")) for shape in chart.findall("{*}rect"))
    assert long == pytest.approx(8 * short, abs=0.5)  # widths are written to a tenth of a pixel
