"""Seeded changes to a request: to its structure, and to its bytes."""

import copy
import json

from tests.stress.seeds import OUTPUTS, ROUTES

_ODD_STRINGS = [
    *(
        "",
        " ",
        "\n",
        "\x00",
        "\ud83d",
        "\udc00x",
        "😀",
        "\u2028",
        "a" * 300,
        "é" * 40_000,
        "::",
        "a::b",
        "%s{0}{{ x }}",
    ),
    *(
        "<｜User｜>",
        "<think>",
        "</think>",
        "<｜end▁of▁sentence｜>",
        "｜DSML｜",
        '"',
        "\\",
        "data:",
        "data:text/plain;base64,/w=",
    ),
    *(
        "{",
        "[]",
        "null",
        '"{}"',
        '{"a": NaN}',
        '{"a": 1e999}',
        '{"\\ud800": 1}',
        "[" * 3000,
        '{"a": %s}' % ("9" * 5000),
    ),
    *("none", "auto", "required", "any", "disabled", "json_object", "additional_tools", "functions", "content"),
    *OUTPUTS,
]
_ODD_VALUES = [None, True, False, 0, 1, -1, 2, 100, 2**31, 2**63, -(2**63) - 1, 10**400, 0.5, 1e308, -0.0, [], {}, [[]]]
_ODD_BYTES = [
    *(
        b"\x00",
        b"\xff",
        b"\xc3",
        b"\xed\xa0\x80",
        b"\xef\xbb\xbf",
        b"\r\n",
        b"\n",
        b" ",
        b"%",
        b"%00",
        b"%ff",
        b"//",
        b":",
    ),
    *(b'"', b"\\", b"\\ud800", b",", b"{", b"]", b"NaN", b"1e999", b"9" * 5000, b"[" * 2000, b"x" * 9000),
]


def _places(value):
    """Every (container, key) inside a value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


_SEED_PLACES = list(_places([seeds for _, seeds in ROUTES.values()]))
_SEED_FIELDS = [(key, parent[key]) for parent, key in _SEED_PLACES if isinstance(key, str)]
_SEED_FIELDS += [("continue_final_message", True), ("namespace", "fs"), ("thinking_token_budget", 0)]


def nested_at_each_place(request, depth):
    """JSON for the request, once for each of its values, with that value replaced by nested objects."""
    request = json.loads(json.dumps(request))
    nest = '{"a":' * depth + "1" + "}" * depth
    for parent, key in list(_places(request)):
        value = parent[key]
        parent[key] = "the nest"
        yield json.dumps(request).replace('"the nest"', nest).encode()
        parent[key] = value


def mutate_structure(request, random):
    """JSON for a copy of the request with a few changes. Most keep the types, so as to get past validation."""
    request = json.loads(json.dumps(request))
    nests = []
    for _ in range(random.choice([0, 1, 1, 1, 2, 2, 3, 6])):
        if not (places := list(_places(request))):
            break
        parent, key = random.choice(places)
        value = parent[key]
        match random.randrange(10):
            case 0:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(random.choice(_ODD_VALUES))
            case 2 if isinstance(parent, list):
                parent.insert(random.randrange(len(parent)), copy.deepcopy(value))
            case 3 if isinstance(parent, list):
                random.shuffle(parent)
            case 2 | 3 | 4 if isinstance(parent, dict):
                name, grafted = random.choice(_SEED_FIELDS)
                parent[name] = copy.deepcopy(grafted)
            case 5 if namesakes := [other for name, other in _SEED_FIELDS if name == key]:
                parent[key] = copy.deepcopy(random.choice(namesakes))
            case 6 if isinstance(parent, dict) and random.random() < 0.5:
                parent[random.choice(_ODD_STRINGS)] = parent.pop(key)
            case 6:
                # Spliced in as text, since the encoder here has a depth limit of its own.
                depth = random.choice([5, 190, 199, 201, 480, 990, 5000, 25_000, 70_000])
                opening, closing = random.choice([("[", "]"), ('{"a":', "}")])
                parent[key] = f"nest-{len(nests)}"
                nests.append(f"{opening * depth}1{closing * depth}")
            case _ if isinstance(value, str):
                parent[key] = random.choice(["", value]) + random.choice(_ODD_STRINGS)
            case _ if isinstance(value, list):
                del value[random.randint(0, len(value)) :]
            case _ if isinstance(value, int | float):
                parent[key] = random.choice([not value, 0, 1, 20, 2**31 - 1])
    text = json.dumps(request, ensure_ascii=random.random() < 0.5)
    for at, nest in enumerate(nests):
        text = text.replace(f'"nest-{at}"', nest)
    return text.encode(errors="backslashreplace")


def mutate_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.choice([1, 1, 2, 5])):
        at = random.randint(0, len(data))
        match random.randrange(6):
            case 0:
                del data[at : at + random.choice([1, 4, 40, len(data)])]
            case 1:
                data[at : at + 1] = random.randbytes(random.choice([1, 1, 30]))
            case 2:
                data[at:at] = data[random.randint(0, at) : at][:80]
            case _:
                data[at:at] = random.choice(_ODD_BYTES)
    return bytes(data)
