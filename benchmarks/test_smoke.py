"""The benchmarks compare like with like, and notice a wrong answer. Nothing here is timed."""

import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from benchmarks import features, texts, workloads
from benchmarks.answers import SHORT, WrongAnswerError
from benchmarks.apis import CHAT, MESSAGES, RESPONSES
from benchmarks.capacity import window_delays
from benchmarks.chart import Bar, draw
from benchmarks.client import Read, Reply
from benchmarks.harness import seekgate, serving
from benchmarks.models import MARKUPS, V4
from benchmarks.report import PAGE, replace_table
from benchmarks.routes import CHAT_STREAM, DryRun, Generate, prompt_text
from benchmarks.tables import markdown, with_ratios
from benchmarks.wide import tables
from seekgate_rewriters import APIS, DIALECTS, PROFILES, Cache, Defaults, make_plan

pytestmark = pytest.mark.slow

CLIENT_APIS = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES}
DRY_RUNS = [DryRun(CHAT, "render"), DryRun(MESSAGES, "count_tokens"), DryRun(RESPONSES, "input_tokens")]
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
    assert "".join(make_plan(request, PROFILES[V4], Defaults()).pieces()) == prompt_text(conversation)


def test_a_later_turn_extends_the_earlier_one():
    assert workloads.agent(1, 5).earlier(2) == workloads.agent(1, 3)


def test_every_dialect_is_measured():
    measured = {PROFILES[model].dialect.name if model in PROFILES else model for model in MARKUPS}
    assert measured == DIALECTS.keys() - {"none"}


@pytest.mark.parametrize("route", GENERATIONS, ids=lambda route: f"{route.path}-{route.stream}")
@pytest.mark.parametrize(("right", "wrong"), [(b"Note", b"Nose"), (b"tool_0", b"tool_1"), (b"p0", b"p1")])
async def test_a_changed_answer_is_caught(client, route, right, wrong):
    conversation = workloads.question(1)
    raw = await reply_to(client, route, conversation)
    route.check(raw, conversation, client.model)
    with pytest.raises(WrongAnswerError):
        route.check(raw.replace(right, wrong), conversation, client.model)


async def test_an_unfinished_stream_is_caught(client):
    conversation = workloads.question(1)
    raw = await reply_to(client, CHAT_STREAM, conversation)
    with pytest.raises(WrongAnswerError):
        CHAT_STREAM.check(raw.replace(b'"finish_reason":"tool_calls"', b'"finish_reason":null'), conversation, V4)


@pytest.mark.parametrize("route", DRY_RUNS, ids=lambda route: route.suffix)
async def test_another_prompt_is_caught(client, route):
    conversation = workloads.agent(1, 3)
    raw = await reply_to(client, route, conversation)
    route.check(raw, conversation, client.model)
    with pytest.raises(WrongAnswerError):
        route.check(raw, conversation.earlier(1), client.model)


async def test_a_wrong_answer_gives_no_figure(client):
    other = replace(SHORT, reasoning=SHORT.reasoning + 1, argument=SHORT.argument - 1)
    assert other.max_tokens == SHORT.max_tokens, "the engine must write SHORT"
    with pytest.raises(WrongAnswerError, match="expected"):
        await client.cost([workloads.question(1)], Generate(script=other))


@pytest.mark.parametrize("confirm", [features.took_ids_route, features.sent_grammar])
async def test_a_feature_that_is_off_gives_no_figure(client, confirm):
    await client.cost([workloads.question(1)])
    with pytest.raises(WrongAnswerError):
        await confirm(client)


async def test_a_strict_call_is_continued_under_its_grammar(client):
    await client.cost([workloads.question(1)], Generate(strict=True))
    await features.sent_grammar(client)


def test_tokens_that_come_together_are_each_as_late_as_they_are():
    def read(time, text):
        return Read(time, b'data: {"choices":[{"delta":{"reasoning_content":"%b"}}]}\n\n' % text)

    reply = Reply(0, [read(1.99, b"a"), read(2.01, b"b"), read(2.11, b"cd")])
    assert window_delays(reply, token_ends=[1, 2, 3, 4], trial_started=0) == pytest.approx([0, 0.08, 0.06])


def test_a_table_shows_ratios_to_its_baseline():
    base = {"Turn, ms": 2, "Token, µs": 1500}
    table = markdown("Row", {"base": base, "other": with_ratios({"Turn, ms": 3}, base)})
    assert table.endswith("| base | 2.00 | 1,500 |\n| other | 3.00 (1.50x) |  |\n")


def test_only_the_table_under_its_heading_is_replaced():
    page = "## One\n\nText.\n\n| old |\n\n| legend |\n\n## Two\n\n## Three\n\n| old |\n"
    assert replace_table(page, "One", "| new |\n") == page.replace("old", "new", 1)
    with pytest.raises(LookupError):
        replace_table(page, "Two", "| new |\n")


@pytest.mark.parametrize("title", tables("seekgate"))
def test_the_manual_has_a_place_for_each_table(title):
    assert "| new |" in replace_table(PAGE.read_text("utf-8"), title, "| new |\n")


def test_bars_are_as_long_as_their_ratios():
    chart = ElementTree.fromstring(draw("A & B", "", [Bar("one", "", 4), Bar("two", "", 0.5)]))
    _, long, short = (float(shape.get("width")) for shape in chart.findall("{*}rect"))
    assert long == pytest.approx(8 * short, abs=0.5)  # widths are written to a tenth of a pixel
