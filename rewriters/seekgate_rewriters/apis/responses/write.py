"""Responses replies. The final response is built from the same parts as the events before it."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import Raw

from seekgate_rewriters.apis.responses.backlog import NO_LOGPROBS, Backlog
from seekgate_rewriters.apis.responses.echo import ResponsesFields
from seekgate_rewriters.apis.responses.output_items import ANSWER, OutputItem, Status
from seekgate_rewriters.apis.shared.base import PartWriter, Reply, named_event, to_json
from seekgate_rewriters.apis.shared.openai import ERROR_CODES
from seekgate_rewriters.errors import BadRequestError, RequestError
from seekgate_rewriters.state.responses import Blob, FinishedResponse
from seekgate_rewriters.types.accumulator import Part, ResponseAccumulator
from seekgate_rewriters.types.events import Event, Finish, Logprob, Usage
from seekgate_rewriters.types.logprobs import logprob_array

_EVENT_END = b"}\n\n"


class ResponsesWriter(PartWriter):
    """Writes one response, as a whole or as events, and gives it to the store."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply)
        self._fields: ResponsesFields = self.request.api_fields
        self._next_sequence = 0
        self._delta_head = b""
        self._completed_at: int | None = None
        self._backlog = Backlog()

    def whole(self, choices: list[ResponseAccumulator], usage: Usage) -> dict[str, Any]:
        return self._final_response(choices[0], usage, logprob_array)

    def whole_in_pieces(self, choices: list[ResponseAccumulator], usage: Usage) -> Iterator[bytes]:
        self._backlog.add(to_json(self._final_response(choices[0], usage, self._backlog.gap_for)))
        return self._backlog.take_all()

    def for_store(self, choices: list[ResponseAccumulator], usage: Usage) -> FinishedResponse:
        """Log probabilities are left out. They are hundreds of times the size of the text, and no prompt needs them."""
        [choice] = choices
        output = {
            item.id: Blob(to_json(item.body(_final_status(item.part, choice), NO_LOGPROBS)))
            for item in map(self._item, choice.parts)
        }
        return FinishedResponse(
            id=f"resp_{self.id}",
            fields=to_json(self._ending(choice.finish, usage)),
            instructions=Blob(to_json(self._fields.instructions)),
            tools=self._fields.tools,
            input=self._fields.input,
            output=output,
        )

    def start(self) -> bytes:
        response = self._response("in_progress") | self._request_texts()
        return self._event("response.created", response=response) + self.keep_alive()

    def write(self, choice: int, events: list[Event]) -> bytes:
        return self._in_turn(super().write(choice, events))

    def opened(self, part: Part) -> None:
        item = self._item(part)
        self._emit_for_item("response.output_item.added", item.body("in_progress", NO_LOGPROBS))
        place = self._place(item)
        if slot := item.kind.slot:
            self.emit(self._event(f"{slot.part_events}.added", **place, part=item.text_part(slot, NO_LOGPROBS)))
        self._delta_head = b""
        if item.kind.text_events:
            # All of a delta event but its last fields, written once for each part instead of once for each token.
            self._delta_head = named_event({"type": f"{item.kind.text_events}.delta", **place}).removesuffix(_EVENT_END)

    def grew(self, part: Part, text: str, logprobs: tuple[Logprob, ...]) -> None:
        if not self._delta_head:
            return
        head = self._delta_head
        if part.kind == "text":
            head += b',"logprobs":[%b]' % part.encoded_logprobs[-1] if logprobs else b',"logprobs":[]'
        self.emit(b'%b,"delta":%b,"sequence_number":%d}\n\n' % (head, to_json(text), self._next_sequence))
        self._next_sequence += 1

    def closed(self, part: Part) -> None:
        # Codex runs a call as soon as its item is done.
        if part.cut_off:
            return
        item = self._item(part)
        place = self._place(item)
        gap = partial(self._backlog.gap_for, part.encoded_logprobs)
        if item.kind.text_events:
            done: dict[str, Any] = {item.kind.text_field: part.text}
            if item.kind is ANSWER:
                done["logprobs"] = gap()
            elif part.kind == "call":
                done["name"] = part.call.name
            self.emit(self._event(f"{item.kind.text_events}.done", **place, **done))
        if slot := item.kind.slot:
            self.emit(self._event(f"{slot.part_events}.done", **place, part=item.text_part(slot, gap())))
        self._emit_for_item("response.output_item.done", item.body(_final_status(part, self), gap()))

    def keep_alive(self) -> bytes:
        # Codex does not count a comment as a sign of life.
        return self._in_turn(self._event("response.in_progress", response=self._response("in_progress")))

    def end(self, usage: Usage) -> bytes:
        return b"".join(self.end_in_pieces(usage))

    def end_in_pieces(self, usage: Usage) -> Iterator[bytes]:
        response = self._final_response(self, usage, self._backlog.gap_for)
        self._backlog.add(self._event(f"response.{response['status']}", response=response))
        return self._backlog.take_all()

    def fail(self, error: RequestError) -> bytes:
        code = ERROR_CODES.get(type(error), "invalid_prompt" if isinstance(error, BadRequestError) else "server_error")
        failure = {"error": {"code": code, "message": str(error)}, "store": False}
        response = self._response("failed") | self._request_texts() | failure
        self._backlog.add(self._event("response.failed", response=response))
        return b"".join(self._backlog.take_all())

    def _in_turn(self, data: bytes) -> bytes:
        """What to send now, given that `data` must follow all that is waiting."""
        backlog = self._backlog
        if not (backlog.waiting or backlog.unfilled):
            return data
        backlog.add(data)
        return backlog.take_piece()

    def _item(self, part: Part) -> OutputItem:
        return OutputItem(part, self._fields.wants_summary)

    def _final_response(
        self, choice: ResponseAccumulator, usage: Usage, as_array: Callable[[list[bytes]], Raw]
    ) -> dict[str, Any]:
        output = [
            self._item(part).body(_final_status(part, choice), as_array(part.encoded_logprobs)) for part in choice.parts
        ]
        return self._ending(choice.finish, usage) | self._request_texts() | {"output": output}

    def _event(self, kind: str, **fields: Any) -> bytes:
        event = named_event({"type": kind, **fields, "sequence_number": self._next_sequence})
        self._next_sequence += 1
        return event

    def _place(self, item: OutputItem) -> dict[str, Any]:
        place = {"item_id": item.id, "output_index": len(self.parts) - 1}
        return place | {item.kind.slot.index_field: 0} if item.kind.slot else place

    def _emit_for_item(self, kind: str, item: dict[str, Any]) -> None:
        self.emit(self._event(kind, output_index=len(self.parts) - 1, item=item))

    def _ending(self, finish: Finish, usage: Usage) -> dict[str, Any]:
        if finish.reason == "length":
            ending: dict[str, Any] = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        else:
            self._completed_at = self._completed_at or int(time.time())
            ending = {"completed_at": self._completed_at}
        return self._response("completed") | ending | {"usage": _usage_body(usage)}

    def _request_texts(self) -> dict[str, Any]:
        """An agent's run to tens of kilobytes, too much to repeat in every keep-alive or in every stored record."""
        return {"instructions": self._fields.instructions, "tools": Raw(self._fields.tools.data)}

    def _response(self, status: str) -> dict[str, Any]:
        """A response without its large fields."""
        options = self.reply.plan.options
        return {
            "id": f"resp_{self.id}",
            "object": "response",
            "created_at": self.created,
            "completed_at": None,
            "model": self.reply.model,
            "status": status,
            "error": None,
            "incomplete_details": None,
            "instructions": None,
            "tools": (),
            "output": (),
            "usage": None,
            "store": self.is_stored,
            "temperature": options["temperature"],
            "top_p": options["top_p"],
            "presence_penalty": options.get("presence_penalty", 0.0),
            "frequency_penalty": options.get("frequency_penalty", 0.0),
            **self._fields.echo,
        }


def _final_status(part: Part, choice: ResponseAccumulator) -> Status:
    if part.kind == "call":
        return "incomplete" if part.cut_off else "completed"
    ran_out_here = choice.finish.reason == "length" and part is choice.parts[-1]
    return "incomplete" if ran_out_here else "completed"


def _usage_body(usage: Usage) -> dict[str, Any]:
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": 0},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.input + usage.output,
    }
