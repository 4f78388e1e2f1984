"""Feeds the output parser damaged model output: python -m tests.stress.fuzz_parser --seconds 600"""

import argparse
import functools
import itertools
import json
import random
import re
import time

from tests.rewriters.rig import SHELL, cases, parse

PROFILES = ("v3", "v3.1", "v3.2", "v4-0731", "v4.1")
TOOLS = [SHELL, {"name": "open_file", "kind": "custom"}, {"name": "save_file"}, {"name": "function"}]
ODDMENTS = [
    "<｜end▁of▁sentence｜>",
    "\\ud83d",
    "\\ude00",
    "\\u00",
    " " * 70,
    "\r",
    "function",
    "input",
    "/>",
    "NaN",
    "\0",
]


@functools.cache
def samples():
    return [re.findall(r"<[^<>]{1,60}>|\w+|.", case["output"][:600], re.DOTALL) for case in cases("outputs.jsonl")]


def damaged_output(rng):
    pieces = list(rng.choice(samples()))
    for _ in range(rng.randrange(7)):
        at, other = rng.randrange(len(pieces) + 1), rng.choice(samples())
        start = rng.randrange(len(other))
        scrap = rng.choice(other)
        pieces[at : at + rng.randrange(3)] = rng.choice(
            [
                [],
                other[start : start + rng.randint(1, 8)],
                other,
                [scrap[: rng.randrange(len(scrap) + 1)]],
                [rng.choice(ODDMENTS)],
            ]
        )
    text = "".join(pieces)
    return text[: rng.randrange(len(text) + 1)] if rng.random() < 0.2 else text


def refuse_constant(name):
    raise ValueError(name)


def check_one(rng):
    text = damaged_output(rng)
    how = {
        "profile": rng.choice(PROFILES[2:] if "DSML" in text and rng.random() < 0.9 else PROFILES[:2]),
        "tools": TOOLS if rng.random() < 0.95 else (),
        "start": rng.choice(["reasoning", "content", "mid_answer"]),
        "cut_short": rng.random() < 0.3,
        "stops": tuple(rng.sample(["\n\n", "the", "he ", "<", "e.\n"], rng.choice([0, 0, 0, 2]))),
    }
    whole = parse([text], **how)
    cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(1, 20)))
    for pieces in (list(text), [text[a:b] for a, b in itertools.pairwise([0, *cuts, len(text)])]):
        assert parse(pieces, **how) == whole, (text, how)
    for name, arguments, outcome in (part for part in whole if len(part) == 3 and part[0] != "open_file"):
        try:
            is_object = isinstance(json.loads(arguments.encode(), parse_constant=refuse_constant), dict)
        except ValueError:
            is_object = False
        assert name
        assert is_object == (outcome != "cut_off"), (text, how)
    return text


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, deadline, count = random.Random(args.seed), time.monotonic() + args.seconds, 0
    while time.monotonic() < deadline:
        check_one(rng)
        count += 1
    print(f"{count} outputs, each in three cuttings: no fault")
