"""The stored formats, against saved bytes. Stores and clients hold such bytes, so a change needs a new version."""

import json
from pathlib import Path

import pytest

from seekgate_rewriters.state import encrypted_content, keys
from seekgate_rewriters.state.reasoning import DroppedReasoning, entries_for_answers, entries_for_calls
from seekgate_rewriters.state.responses import Blob, FinishedResponse, read_record
from seekgate_rewriters.types.conversation import Attachment, Message, Tool, ToolCall
from seekgate_rewriters.types.request import Request

SAVED = Path(__file__).parents[2] / "fixtures/stored/v1.json"
FIRST_CALL, SECOND_CALL, RESPONSE, ANSWER = (digit * 24 for digit in "1234")
QUESTION = b'{"role":"user","content":"Weather?"}'
CALLS = tuple(ToolCall(f"call_{call}", "weather", "{}") for call in (SECOND_CALL, FIRST_CALL))
HISTORY = [Message("assistant", calls=CALLS), Message("user", ("Here?", Attachment("Image", b"AAAA")))]
FIRST_TURN = Request(messages=[Message("user", "Hi.")], tools=(Tool("a", "{}"),), options={"cache_salt": "salt"})


def written_today():
    reasoning = entries_for_calls("Call é.", [FIRST_CALL, SECOND_CALL])
    reasoning |= entries_for_answers(Request(messages=HISTORY), [Message("assistant", "Cold.", "Answer.")])
    reasoning |= entries_for_answers(FIRST_TURN, [Message("assistant", "Hello.", thought) for thought in "AB"])
    response = FinishedResponse(
        id=f"resp_{RESPONSE}",
        fields=b'{"status":"completed"}',
        instructions=Blob(b'"Be brief."'),
        tools=Blob(b"[]"),
        input=[Blob(QUESTION)] * 33,
        output={f"msg_{ANSWER}": Blob(b'{"role":"assistant","content":"Cold."}')},
    )
    entries = response.entries(reasoning)
    return entries.new | entries.shared


@pytest.fixture
def saved():
    return {key: value.encode() for key, value in json.loads(SAVED.read_text("utf-8")).items()}


def test_entries_are_written_as_they_were_saved(saved):
    assert written_today() == saved
    assert all(key.startswith("v1:") for key in saved)


def test_a_saved_response_is_read(saved):
    record = read_record(saved[keys.response_key(f"resp_{RESPONSE}")])
    *input_keys, output_key = record.item_keys([saved[page] for page in record.pages])
    assert [saved[key] for key in input_keys] == [QUESTION] * record.input_count
    assert saved[keys.output_item_key(f"msg_{ANSWER}")].decode() == output_key
    for item_id in (f"item_{RESPONSE}_7", f"item_{RESPONSE}_32"):
        place = keys.input_item_place(item_id)
        assert saved[read_record(saved[place.response_key]).input_key(place.position, saved)] == QUESTION
    assert saved[record.instructions] == b'"Be brief."'


def test_saved_reasoning_is_restored(saved):
    dropped = DroppedReasoning(Request(messages=[*HISTORY, Message("assistant", "Cold.")]))
    while wanted := dropped.wanted:
        dropped.take([saved[key] for key in wanted])
    assert [message.reasoning for message in dropped.messages] == ["Call é.", "", "Answer."]


def test_encrypted_content_is_as_clients_have_saved_it():
    assert encrypted_content.encode("Hm, é?\n") == "seekgate.v1.SG0sIMOpPwo="
    assert encrypted_content.decode("seekgate.v1.SG0sIMOpPwo=") == "Hm, é?\n"


@pytest.mark.parametrize(
    "content", ["gAAAAABo", "seekgate.v2.SG0=", "seekgate.v1.S", "seekgate.v1./w==", "seekgate.v1.é"]
)
def test_foreign_or_damaged_encrypted_content_is_ignored(content):
    assert encrypted_content.decode(content) == ""
