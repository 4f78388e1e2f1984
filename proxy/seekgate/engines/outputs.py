"""Joining the outputs of one read, and slicing an output that is too long to parse in one go."""

from collections.abc import Iterator

from seekgate_rewriters.types.engine import EngineOutput

_SLICE_CHARACTERS = 8192
_SLICE_TOKENS = 256


def join_outputs(outputs: list[EngineOutput]) -> EngineOutput:
    """They come from one decoder, so all or none of them have ids, and likewise log probabilities."""
    joined = EngineOutput("".join([output.text for output in outputs]))
    if outputs[0].ids is not None:
        joined.ids = [token for output in outputs for token in output.ids or ()]
    if outputs[0].logprobs is not None:
        joined.logprobs = [token for output in outputs for token in output.logprobs or ()]
    return joined


def slice_output(output: EngineOutput) -> Iterator[EngineOutput]:
    text = output.text
    taken = 0
    for start in range(0, len(output.ids or output.logprobs or ()), _SLICE_TOKENS):
        tokens = slice(start, start + _SLICE_TOKENS)
        ids = None if output.ids is None else output.ids[tokens]
        logprobs = None if output.logprobs is None else output.logprobs[tokens]
        length = sum([len(token.token) for token in logprobs or ()])
        yield EngineOutput(text[taken : taken + length], ids, logprobs)
        taken += length
    for start in range(taken, len(text), _SLICE_CHARACTERS):
        yield EngineOutput(text[start : start + _SLICE_CHARACTERS], None, None if output.logprobs is None else [])
