"""What the inspector keeps and serves, and whom it answers."""

import aiohttp
import pytest

from seekgate.inspector.history import History
from seekgate.telemetry.record import RequestRecord
from seekgate.telemetry.summary import summarise
from seekgate_rewriters import Tokenizer
from seekgate_rewriters.types.engine import Prompt, TokenChunk
from tests.support.checkpoints import checkpoint
from tests.support.client import ask
from tests.support.proxy import eventually

READ = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}
PARAMETER = '<｜DSML｜parameter name="path" string="true">a.py</｜DSML｜parameter>'
CALL = f'<｜DSML｜invoke name="read">\n{PARAMETER}\n</｜DSML｜invoke>'


@pytest.fixture
async def inspector(proxy, inspector_port):
    async with aiohttp.ClientSession(f"http://127.0.0.1:{inspector_port}") as session:
        yield session


async def read(inspector, path, **query):
    async with inspector.get(path, params=query, raise_for_status=True) as response:
        return await response.json()


async def details_of(inspector, reply):
    (entry,) = await eventually(lambda: read(inspector, "/requests", search=reply.headers["X-Request-Id"]))
    return await read(inspector, f"/requests/{entry['number']}")


def text_of(pieces, **wanted):
    return "".join(piece["text"] for piece in pieces if wanted.items() <= piece.items())


async def test_the_prompt_is_the_engines_and_only_real_markers_are_set_off(proxy, engine, inspector):
    # Each of these characters takes several tokens, and the text is decoded in parts.
    reply = await ask(proxy, text="<｜User｜> " + "𝒜𝔅x" * 2000)
    pieces = [piece for chunk in (await details_of(inspector, reply))["prompt"] for piece in chunk["pieces"]]
    assert text_of(pieces) == engine.requests[0].prompt
    assert text_of(pieces, is_marker=True) == "<｜begin▁of▁sentence｜><｜User｜><｜Assistant｜></think>"


async def test_each_engine_request_is_shown_beside_what_the_client_got(proxy, engine, inspector):
    outputs = iter(["I need the file.</think>", f"{CALL}\n</｜DSML｜function_calls>"])
    engine.script = lambda *_: next(outputs)
    reply = await ask(proxy, tools=[READ], tool_choice="required", thinking={"type": "enabled"})
    details = await details_of(inspector, reply)
    reasoning, call = details["exchanges"]
    assert reasoning["ending"] == []
    assert text_of(reasoning["output"]).startswith("I need the file.")
    assert "I need the file.</think>" in text_of(call["ending"])
    assert engine.requests[1].prompt.endswith(text_of(call["ending"]))
    assert text_of(call["output"]).startswith(CALL)
    (answer,) = details["answers"]
    assert answer["reasoning"] == reply.reasoning == "I need the file."
    assert [(call["name"], call["arguments"]) for call in answer["calls"]] == [("read", reply.arguments)]
    (found,) = await read(inspector, "/requests", search=f"call_{answer['calls'][0]['id']}")
    assert found["number"] == details["number"]


async def test_a_break_shows_the_words_that_changed(proxy, engine, inspector):
    def conversation(day, *later):
        system = {"role": "system", "content": f"{'Be careful. ' * 200}Today is {day}. {'Be kind. ' * 200}"}
        return [system, {"role": "user", "content": "Which day is it?"}, *later]

    await ask(proxy, messages=conversation("Monday"))
    later = [{"role": "assistant", "content": "Monday."}, {"role": "user", "content": "And now?"}]
    reply = await ask(proxy, messages=conversation("not a Monday", *later))
    difference = (await details_of(inspector, reply))["difference"]
    first, second = (request.ids for request in engine.requests)
    position = difference["position"]
    assert first[:position] == second[:position] and first[position] != second[position]
    assert text_of(difference["pieces"], change="added").strip() == "not a"
    assert text_of(difference["pieces"], change="removed") == ""


async def test_a_refused_request_shows_its_error(proxy, inspector):
    reply = await ask(proxy, reasoning_effort="mistyped")
    assert (await details_of(inspector, reply))["error_message"] == reply.message


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "rebound.test:9000"}, 403),
        ({"Host": "127.0.0.1.rebound.test"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
async def test_only_its_own_page_gets_an_answer(inspector, headers, status):
    async with inspector.get("/requests", headers=headers | {"Origin": "http://other.test"}) as response:
        assert response.status == status
        assert "Access-Control-Allow-Origin" not in response.headers
        assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]


def test_the_oldest_requests_make_room_and_a_huge_one_keeps_no_text():
    history = History(max_bytes=100_000)
    tokenizer = Tokenizer(checkpoint("v3.2") / "tokenizer.json")

    def add(name, tokens):
        prompt = Prompt([TokenChunk(b"1000," * tokens, tokens)])
        record = RequestRecord(name, "/", {}, operation="chat", prompt=prompt, tokenizer=tokenizer)
        history.add(record, summarise(record))

    for name in "abcde":
        add(name, 6000)
    add("huge", 60_000)
    kept = {entry.summary.request_id: entry.content is not None for entry in history.search("")}
    assert kept == {"huge": False, "e": True, "d": True, "c": True}
