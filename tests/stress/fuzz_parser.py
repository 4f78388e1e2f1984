"""Feeds the output parser damaged output of every family: python -m tests.stress.fuzz_parser --seconds 600"""

import argparse
import functools
import itertools
import json
import random
import re
import time

from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.marker import Marker
from tests.rewriters.parsing.replies import SHELL, cases, parse_pieces, tool
from tests.support.markups import MARKUPS

TOOLS = [SHELL, tool("sh", cmd="string"), tool("open_file", "custom"), tool("save_file"), tool("function")]
ODDMENTS = [
    *("\\ud83d", "\\ude00", "\\u00", "\\", "NaN", "\0", "\r", " " * 70, "function", "input", "/>", "'"),
    *("`", " `", "\n```\n", "\n```xml\n", "```", "\n~~~\n", "\n", "\n\n", "</parameter>", "</cmd>"),
]


@functools.cache
def samples(family):
    """The outputs of a family and of its nearest kin, each as a list of tags, words and characters."""
    kin = {"v3": "v3.1", "v3.1": "v3", "v3.2": "v4", "v4": "v4.1", "v4.1": "v4", "qwen3": "qwen3.5"}.get(family)
    outputs = [case["output"] for case in cases("outputs.jsonl", "families.jsonl") if case["family"] in (family, kin)]
    outputs.append(MARKUPS[family].turn("Why.", "So.", {"cmd": "ls", "more": [{"a": "b"}]}, {"input": "x"}))
    return [re.findall(r"<[^<>]{1,60}>|\w+|.", output[:600], re.DOTALL) for output in outputs]


def damaged_output(rng, family):
    pieces = list(rng.choice(samples(family)))
    for _ in range(rng.randrange(7)):
        other = rng.choice(samples(family))
        start = rng.randrange(len(other))
        scrap = rng.choice(other)
        replacements = [
            [],
            other[start : start + rng.randint(1, 8)],
            other,
            [scrap[: rng.randrange(len(scrap) + 1)]],
            [rng.choice(ODDMENTS)],
            [rng.choice(ODDMENTS + list(DIALECTS[family].end_tokens))],
        ]
        at = rng.randrange(len(pieces) + 1)
        pieces[at : at + rng.randrange(3)] = rng.choice(replacements)
    text = "".join(pieces)
    return text[: rng.randrange(len(text) + 1)] if rng.random() < 0.2 else text


def with_real_markers(rng, text, control_tokens):
    """Makes most of the control tokens in the text real, and leaves the others spelled."""
    parts = re.split(f"({'|'.join(map(re.escape, sorted(control_tokens)))})", text)
    return [Marker(part) if part in control_tokens and rng.random() < 0.85 else part for part in parts]


def cut_at_random(rng, text):
    cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(1, 20)))
    return [text[start:end] for start, end in itertools.pairwise([0, *cuts, len(text)])]


def is_json_object(text):
    def refuse(constant):
        raise ValueError(constant)

    try:
        return isinstance(json.loads(text.encode(), parse_constant=refuse), dict)
    except ValueError:
        return False


def check_one(rng):
    family = rng.choice(list(MARKUPS))
    text = damaged_output(rng, family)
    how = {
        "tools": TOOLS if rng.random() < 0.95 else (),
        "start": rng.choice(["reasoning", "content", "content", "mid_answer"]),
        "cut_short": rng.random() < 0.3,
    }
    parts = [text]
    if rng.random() < 0.25:
        how["control_tokens"] = frozenset(DIALECTS[family].preserved_tokens + DIALECTS[family].end_tokens)
        parts = with_real_markers(rng, text, how["control_tokens"])
    whole = parse_pieces(family, parts, **how)
    for cut in (list, functools.partial(cut_at_random, rng)):
        pieces = [piece for part in parts for piece in ([part] if type(part) is Marker else cut(part))]
        assert parse_pieces(family, pieces, **how) == whole, (family, text, how)
    for call in whole.calls:
        assert call.name, (family, text, how)
        assert call.outcome, (family, text, how)
        if call.name != "open_file":
            assert is_json_object(call.text) == (call.outcome != "cut_off"), (family, text, how)
    return text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng = random.Random(args.seed)
    deadline = time.monotonic() + args.seconds
    count = 0
    while time.monotonic() < deadline:
        check_one(rng)
        count += 1
    print(f"{count} outputs, each in three cuttings: no fault")
