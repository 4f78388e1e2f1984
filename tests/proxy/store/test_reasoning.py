"""Clients that drop the reasoning from their history, on each API."""

import pytest

from tests.proxy.store.deployment import TOOLS, WEATHER, user


class Chat:
    path = "/v1/chat/completions"

    def request(self, history):
        return {"messages": history, "tools": [{"type": "function", "function": WEATHER}]}

    def without_reasoning(self, reply):
        """What the client adds to its history: the turn, and the results of its calls."""
        message = reply["choices"][0]["message"]
        calls = message.get("tool_calls", [])
        results = [{"role": "tool", "tool_call_id": call["id"], "content": "Cold."} for call in calls]
        return [{"role": "assistant", "content": message["content"], "tool_calls": calls}, *results]


class Messages:
    path = "/v1/messages"

    def request(self, history):
        tools = [{"name": "weather", "input_schema": WEATHER["parameters"]}]
        return {"messages": history, "tools": tools, "max_tokens": 1000, "thinking": {"type": "adaptive"}}

    def without_reasoning(self, reply):
        blocks = [block for block in reply["content"] if block["type"] != "thinking"]
        results = [{"type": "tool_result", "tool_use_id": b["id"], "content": "Cold."} for b in blocks if "id" in b]
        turn = {"role": "assistant", "content": blocks}
        return [turn, user(results)] if results else [turn]


class Responses:
    path = "/v1/responses"

    def request(self, history):
        return {"input": history, "tools": TOOLS}

    def without_reasoning(self, reply):
        items = [item for item in reply["output"] if item["type"] != "reasoning"]
        call_ids = [item["call_id"] for item in items if "call_id" in item]
        return items + [{"type": "function_call_output", "call_id": call_id, "output": "Cold."} for call_id in call_ids]


CALL = "weather", {"city": "Oslo"}
each_api = pytest.mark.parametrize("api", [Chat(), Messages(), Responses()], ids=lambda api: type(api).__name__)


async def turn(gate, api, history, key="alice-key", **fields):
    return history + api.without_reasoning(await gate.ok("POST", api.path, api.request(history) | fields, key))


@each_api
async def test_every_earlier_step_is_in_the_prompt_and_each_prompt_extends_the_last(gate, api):
    steps = [("", CALL), ("Both.", CALL, CALL), ("", CALL), ("Cold.",), ("Still cold.",), ("Yes.",)]
    history, last_prompt = [user("Weather?")], ""
    for number, step in enumerate(steps):
        gate.writes(f"Thought {number}.", *step)
        history = await turn(gate, api, history)
        assert gate.prompt.startswith(last_prompt)
        assert [gate.prompt.count(f"<think>Thought {earlier}.</think>") for earlier in range(number)] == [1] * number
        last_prompt = gate.prompt
        if len(step) == 1:
            history.append(user("Sure?"))


async def test_a_streamed_turn_is_restored_on_another_api(gate):
    gate.writes("Streamed thought.", "", CALL)
    events = await gate.ok("POST", Chat.path, Chat().request([user("Weather?")]) | {"stream": True})
    calls = [call for event in events for choice in event["choices"] for call in choice["delta"].get("tool_calls", ())]
    call = {"type": "function_call", "call_id": calls[0]["id"], "name": "weather", "arguments": "{}"}
    await gate.respond(
        [user("Weather?"), call, {"type": "function_call_output", "call_id": calls[0]["id"]}], tools=TOOLS
    )
    assert "<think>Streamed thought.</think>" in gate.prompt


@each_api
async def test_another_client_gets_none_of_it(gate, api):
    gate.writes("Private thought.", "", CALL)
    await turn(gate, api, await turn(gate, api, [user("Weather?")]), "bob-key")
    assert "Private thought." not in gate.prompt


async def test_an_answer_that_was_given_twice_gets_neither_reasoning(gate):
    """Two users behind one key can open with the same words, and get the same reply."""
    for number in (3, 7, 9):
        gate.writes(f"I pick {number}.", "Done.")
        history = await turn(gate, Chat(), [user("Pick a number.")])
        await turn(gate, Chat(), [*history, user("Which?")], store=False)
        assert gate.prompt.count("I pick") == (number == 3)


@pytest.mark.parametrize(("thoughts", "is_restored"), [(["I pick 3.", "I pick 7."], False), (["I pick 3."] * 2, True)])
async def test_choices_with_one_text_are_restored_only_if_they_thought_alike(gate, thoughts, is_restored):
    unsent = list(thoughts)
    gate.engine.script = lambda prompt, _: f"{unsent.pop()}</think>Done."
    history = await turn(gate, Chat(), [user(f"Pick a number: {thoughts[1][-2]}?")], n=2)
    gate.writes("Hm.", "Three.")
    await turn(gate, Chat(), [*history, user("Which?")])
    assert ("I pick" in gate.prompt) == is_restored


@pytest.mark.parametrize("differs", [{"cache_salt": "other"}, {"tools": [{"function": {"name": "bobs_bank"}}]}])
async def test_an_answer_is_not_restored_under_other_tools_or_another_salt(gate, differs):
    gate.writes("Private thought.", "Hello.")
    history = await turn(gate, Chat(), [user("Hi.")])
    await turn(gate, Chat(), [*history, user("Go on.")], **differs)
    assert "Private thought." not in gate.prompt


@each_api
async def test_store_false_keeps_no_reasoning(gate, api):
    gate.writes("Private thought.", "", CALL)
    await turn(gate, api, await turn(gate, api, [user("Weather?")], store=False))
    assert "Private thought." not in gate.prompt


async def test_restored_and_missing_turns_are_counted_only_while_the_model_thinks(gate):
    async def counts():
        scrapes = [await proxy.metrics() for proxy in gate.proxies]
        return [
            sum(scrape(f"seekgate_reasoning_{name}_total") for scrape in scrapes) for name in ("restored", "missing")
        ]

    gate.writes("Hm.", "", CALL)
    history = await turn(gate, Chat(), [user("Weather?")], store=False)
    history = await turn(gate, Chat(), await turn(gate, Chat(), history))
    restored, missing = await counts()
    await turn(gate, Chat(), history, reasoning_effort="none")
    await turn(gate, Chat(), history)
    assert await counts() == [restored + 2, missing + 1]
