"""Runs a whole generation against a scripted engine, on either route and with any cutting into reads."""

import functools
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from seekgate_rewriters import Cache, Generation, PromptEncoder, ResponseAccumulator, Tokenizer
from seekgate_rewriters.errors import EngineError
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput
from seekgate_rewriters.types.events import CallEnd, Logprob, Text
from tests.rewriters.rig import plan
from tests.support.checkpoints import checkpoint

ASK = {"messages": [{"role": "user", "content": "Go"}]}
NO_THINKING = {"reasoning_effort": "none"}
JSON = {"response_format": {"type": "json_object"}}
BLOCK = "\n\n<｜DSML｜tool_calls>\n"
END = "</｜DSML｜tool_calls>"
CACHED = 2


def parameter(key, value):
    is_string = isinstance(value, str)
    text = value if is_string else json.dumps(value)
    return f'<｜DSML｜parameter name="{key}" string="{json.dumps(is_string)}">{text}</｜DSML｜parameter>\n'


def rest_of_call(**arguments):
    return "".join(parameter(key, value) for key, value in arguments.items()) + "</｜DSML｜invoke>\n"


def call(name, **arguments):
    return f'<｜DSML｜invoke name="{name}">\n{rest_of_call(**arguments)}'


@functools.cache
def tokenizer():
    """V4's, with every other family's markers added."""
    spec = json.loads((checkpoint("v4-0731") / "tokenizer.json").read_bytes())
    added = spec["added_tokens"]
    markers = {str(text) for dialect in DIALECTS.values() for text in dialect.preserved_tokens + dialect.end_tokens}
    for text in sorted(markers - {token["content"] for token in added}):
        added.append(added[-1] | {"id": added[-1]["id"] + 1, "content": text})
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "tokenizer.json"
        file.write_text(json.dumps(spec))
        return Tokenizer(file)


def tokens_of(text):
    return list(tokenizer().encode_output(text))


def text_of(ids):
    return b"".join(map(tokenizer().token_bytes, ids)).decode(errors="ignore")


def start(body, profile="v4-0731", dialect=None, context=1 << 20, **defaults):
    """With `dialect`, the conversation is still rendered as V4's, and only the answer is that family's."""
    settled = plan(body, profile, **defaults)
    if dialect:
        settled.renderer = replace(settled.renderer, dialect=DIALECTS[dialect])
        settled.opening = [settled.opening[0], *settled.dialect.open_reasoning()]
        if settled.start != "reasoning":
            del settled.opening[1:]
    return Generation(settled, PromptEncoder(settled, tokenizer(), Cache(0)).encode(context))


def one_by_one(count):
    return [1] * count


def all_at_once(count):
    return [count]


class Run:
    """Gives each segment the next of `outputs`: text, ids, or a function of the segment that returns either.

    `reads` says how many tokens each read holds. The last read also brings the engine's finish and usage.
    """

    def __init__(self, body, *outputs, route="text", reads=one_by_one, may_fail=False, **how):
        self.generation = start(body, **how)
        self.requests = []
        self.events = []
        self.error = None
        remaining = list(outputs)
        try:
            for segment in self.generation.segments():
                self.requests.append(segment.request)
                output = remaining[0](segment) if callable(remaining[0]) else remaining.pop(0)
                self._serve(segment, tokens_of(output) if isinstance(output, str) else output, route, reads)
        except EngineError as error:
            if not may_fail:
                raise
            self.error = str(error)
        assert all(map(callable, remaining))
        assert all(event.text for event in self.events if hasattr(event, "text"))
        accumulator = ResponseAccumulator()
        accumulator.add(self.events)
        outcomes = iter(event.outcome for event in self.events if isinstance(event, CallEnd))
        self.parts = [
            (part.call.name, part.text, next(outcomes)) if part.kind == "call" else (part.kind, part.text)
            for part in accumulator.parts
        ]
        self.logprobs = [token for event in self.events if isinstance(event, Text) for token in event.logprobs]
        self.finish = self.generation.finish.reason
        self.usage = self.generation.usage

    @property
    def prompt_ids(self):
        return [json.loads(b"[%b]" % request.prompt.json()) for request in self.requests]

    @property
    def prompts(self):
        return [text_of(ids) for ids in self.prompt_ids]

    def _serve(self, segment, ids, route, reads):
        request = segment.request
        if request.stop_token_id in ids:
            ids = ids[: ids.index(request.stop_token_id)]
        # The token that ends the output is counted, but not sent.
        cut_short = len(ids) >= request.max_tokens
        ids = ids[: request.max_tokens]
        end = EngineEnd(cut_short, len(ids) + (not cut_short), CACHED)
        texts = _detokenize(ids)
        wants_logprobs = "logprobs" in request.options
        logprobs = [Logprob(text, -index) for index, text in enumerate(texts)] if wants_logprobs else None
        position = 0
        for size in reads(len(ids)):
            read = slice(position, position + size)
            position += size
            text, read_ids = ("", ids[read]) if route == "ids" else ("".join(texts[read]), None)
            self.events += segment.feed(EngineOutput(text, read_ids, logprobs and logprobs[read]))
            if segment.halted and position < len(ids):
                end = EngineEnd()
                break
        self.events += segment.finish(end)


def _detokenize(ids):
    """As vLLM does: a token that ends inside a character has no text, and the one that completes it has all."""
    texts = []
    pending = b""
    for token_id in ids:
        pending += tokenizer().token_bytes(token_id)
        try:
            texts.append(pending.decode())
            pending = b""
        except UnicodeDecodeError:
            texts.append("")
    return texts
