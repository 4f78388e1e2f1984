"""Requests for the comparison with deepseek-recipe: random ones that must agree, and one for each difference."""

import json
from dataclasses import dataclass

from tests.proxy.apis.shapes import (
    IMAGE,
    PATCH,
    SEARCH,
    addition,
    document,
    function,
    function_call,
    function_output,
    namespace,
    reasoning,
    reference,
    says,
    search_output,
    text,
    thought,
    tool,
    tool_result,
    tool_use,
)
from tests.support.apis import MESSAGES, PARAMETERS, QUESTION, RESPONSES
from tests.support.dsml import PROFILES

V4, V41 = PROFILES

_WORDS = ("rain", " ", "\n", "\n\n", "\t", "天气", "é", "🌦", '"', "\\", "<b>", "&", "{", "```", "3.50", ".", "\u2028")
_NAMES = ("weather", "time", "Read", "mcp__notes__lookup", "get-date")
_EFFORTS = ("low", "medium", "high", "xhigh", "max")


def _words(rng):
    return "".join(rng.choices(_WORDS, k=rng.randint(1, 6)))


def _some(rng, make, least=0, most=2):
    return [make() for _ in range(rng.randint(least, most))]


def _maybe(rng, value, chance=0.5):
    """`value`, or an empty one of its type."""
    return value if rng.random() < chance else type(value)()


def _arguments(rng, least=0, depth=2):
    values = [_words(rng), "", rng.randint(-9, 10**12), 0.25, 3.0, True, None, [1, _words(rng)], [], {}]
    values += [_arguments(rng, 0, depth - 1)] if depth else []
    return {key: rng.choice(values) for key in rng.sample(["city", "days", "z", "键"], rng.randint(least, 3))}


def _content(rng, kind):
    return rng.choice([_words(rng), _some(rng, lambda: {"type": kind, "text": _words(rng)}, 1, 3)])


def _shuffled(rng, items):
    return rng.sample(items, len(items))


def random_messages(rng, profile):
    def user():
        return {"role": "user", "content": _content(rng, "text")}

    names, thinks = rng.sample(_NAMES, rng.randint(0, 3)), rng.random() < 0.7
    tools = [tool(name, description=_words(rng), **_maybe(rng, {"strict": False})) for name in names]
    # On V4, deferred tools and calls without arguments are among the differences.
    hidden = _maybe(rng, ["later"]) if names and profile == V41 else []
    tools += [tool(name, defer_loading=True) for name in hidden]
    messages = _some(rng, user, 1)
    for turn in range(rng.randint(0, 4)):
        messages += _maybe(rng, [{"role": "system", "content": _content(rng, "text")}], 0.2)
        ids = [f"call_{turn}_{at}" for at in range(rng.randint(0, 3))]
        calls = [tool_use(each, rng.choice(_NAMES), **_arguments(rng, least=profile == V4)) for each in ids]
        said = _some(rng, lambda: text(_words(rng)), 0 if calls else 1)
        messages.append(says("assistant", *_some(rng, lambda: thought(_words(rng))), *said, *calls))
        results = [tool_result(each, rng.choice([_content(rng, "text"), ""])) for each in _shuffled(rng, ids)]
        if results and hidden and rng.random() < 0.3:
            results[0]["content"] = [reference(hidden.pop())]
        messages.append(says("user", *results, *_some(rng, lambda: text(_words(rng)))) if results else user())
        if hidden and rng.random() < 0.3:
            messages.append(says("system", addition(hidden.pop())))
    request = {"max_tokens": 100, "messages": messages, "thinking": {"type": "adaptive" if thinks else "disabled"}}
    request |= _maybe(rng, {"system": _content(rng, "text")})
    request |= _maybe(rng, {"output_config": {"effort": rng.choice(_EFFORTS)}})
    if names:
        forced = [] if thinks else [MESSAGES.named_choice(names[0])]
        request |= {"tools": tools} | rng.choice(
            [{}, {}, MESSAGES.choice("auto"), MESSAGES.one_call_only(), *forced, MESSAGES.choice("none")]
        )
    return request


def random_responses(rng, profile):
    def message(role):
        content = _content(rng, "output_text" if role == "assistant" else "input_text")
        return {"role": role, "content": content} | _maybe(rng, {"type": "message"})

    # On V4, developer messages, later system messages and namespace descriptions are among the differences.
    is_v41 = profile == V41
    names, effort = rng.sample(_NAMES, rng.randint(0, 3)), rng.choice([None, "none", "none", "minimal", *_EFFORTS])
    tools = [function(name, description=_words(rng), **_maybe(rng, {"strict": False})) for name in names]
    grouped = _maybe(rng, [namespace("notes", function("find"), description=_words(rng) * is_v41)])
    instructing = ("system", "developer") if is_v41 else ("system",)
    items = _some(rng, lambda: message(rng.choice(instructing))) + _some(rng, lambda: message("user"), 1)
    for turn in range(rng.randint(0, 4)):
        ids = [f"call_{turn}_{at}" for at in range(rng.randint(0, 3))]
        items += _maybe(rng, [reasoning(_words(rng))]) + _maybe(rng, [message("assistant")], 0.5 if ids else 1)
        for each in ids:
            arguments = rng.choice(
                [json.dumps(_arguments(rng, least=profile == V4), indent=rng.choice([None, 1]))] * 4
                + ['{"a', "[1]", ""]
            )
            called = rng.choice(
                [{"name": rng.choice(_NAMES)}, *({"name": "find", "namespace": "notes"} for _ in grouped)]
            )
            items.append(function_call(each, arguments=arguments, **called))
        items += [function_output(each, _content(rng, "input_text")) for each in _shuffled(rng, ids)]
        items += _maybe(rng, [message(rng.choice(instructing))], 0.2 * is_v41)
        items += _maybe(rng, [message("user")], 0.5 if ids else 1)
    request = {"input": items, "tools": tools + grouped, "reasoning": {"effort": effort}}
    request |= _maybe(rng, {"instructions": _words(rng)})
    forced = [RESPONSES.choice("required"), RESPONSES.named_choice(names[0])] if names and effort == "none" else []
    in_json = RESPONSES.json_output(None) | {"instructions": "Answer in JSON."}
    return request | rng.choice([{}, {}, RESPONSES.choice("none"), RESPONSES.json_output(PARAMETERS), in_json, *forced])


@dataclass(frozen=True)
class Difference:
    name: str  # of its row in docs/deepseek-recipe.md
    api: object
    fields: dict
    ours: str  # a pattern in each side's prompt
    theirs: str
    only: str | None = None  # the one profile on which they differ


def _turns(*messages, tools=("weather",), deferred=()):
    return {"messages": list(messages), "tools": [*map(tool, tools), *(tool(n, defer_loading=True) for n in deferred)]}


def _items(*items, tools=None):
    return {"input": list(items), "tools": tools or [function("weather")]}


def _answered(content, **fields):
    return QUESTION, says("assistant", tool_use("a", days=1)), says("user", tool_result("a", content, **fields))


REFUSED = "^Refused"
_SUNNY, _BRIEF = says("assistant", "Sunny."), says("system", "Be brief.")
_SUMMARY = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Short."}]}
_SEARCHED = {"type": "tool_search_call", "call_id": "a", "execution": "client", "arguments": {}}
_FILE = {"type": "input_file", "file_data": "data:text/plain;base64,UmFpbi4="}

DIFFERENCES = [
    Difference("No `thinking` field", MESSAGES, {"thinking": None}, "</think>$", "<think>$"),
    Difference("Prefill", MESSAGES, _turns(QUESTION, _SUNNY), r"Sunny\.$", r"Sunny\.<｜end"),
    Difference("`is_error`", MESSAGES, _turns(*_answered("No", is_error=True)), ">Error: No<", ">No<"),
    Difference(
        "Output format", MESSAGES, MESSAGES.json_output(PARAMETERS), "## Response Format", "^(?s:(?!Format).)*$"
    ),
    Difference(
        "Effort on a message",
        MESSAGES,
        _turns(QUESTION, _BRIEF | {"output_config": {"effort": "max"}}),
        "Effort: (Beyond|100)",
        "Effort: (Absolute|75)",
    ),
    Difference(
        "`tool_choice: any`",
        MESSAGES,
        _turns(QUESTION) | MESSAGES.choice("required") | {"thinking": {"type": "disabled"}},
        "calls>\n$",
        "</think>$",
    ),
    Difference(
        "Forced call while thinking", MESSAGES, _turns(QUESTION) | MESSAGES.named_choice("weather"), "<think>$", REFUSED
    ),
    Difference(
        "Forced call while thinking", RESPONSES, _items(QUESTION) | RESPONSES.choice("required"), "<think>$", REFUSED
    ),
    Difference("Text document", MESSAGES, _turns(says("user", document("Rain."))), "Rain", "Unsupported document"),
    Difference("Text document", RESPONSES, _items(says("user", _FILE)), "Rain", "Unsupported Document"),
    Difference(
        "Call without arguments",
        MESSAGES,
        _turns(QUESTION, says("assistant", tool_use("a")), says("user", tool_result("a", "Cold"))),
        '"weather">\n\n</',
        '"weather">\n</',
        V4,
    ),
    Difference(
        "Empty text block",
        MESSAGES,
        _turns(QUESTION, says("assistant", text("Sunny."), text("")), QUESTION),
        r"Sunny\.<",
        r"Sunny\.\n\n<",
    ),
    Difference("Image", MESSAGES, _turns(says("user", IMAGE)), "Image left out", "Unsupported Image|<｜image｜>"),
    Difference(
        "Leading system message", MESSAGES, _turns(_BRIEF, QUESTION), r"brief\.\n\n## Tools", "<system-reminder>", V4
    ),
    Difference(
        "Later system message",
        MESSAGES,
        _turns(QUESTION, _SUNNY, _BRIEF, QUESTION),
        "sentence｜>Be brief",
        "<system-reminder>",
        V4,
    ),
    Difference(
        "Later system message", RESPONSES, _items(QUESTION, _BRIEF), "<system-reminder>", r"brief\.\n\n## Tools", V4
    ),
    Difference(
        "Developer message",
        RESPONSES,
        _items(says("developer", "Be brief."), QUESTION),
        r"<｜User｜>Be brief\.\n\n## Tools",
        r"<｜User｜>Be brief\.\n\nWeather",
        V4,
    ),
    Difference(
        "Deferred tool",
        MESSAGES,
        _turns(*_answered([reference("later")]), deferred=["later"]),
        '<tool_result>later\n\n### Updated Tool Schemas\n\n{"name": "later"',
        '(?s)"name": "later".*<｜User｜>',
        V4,
    ),
    Difference(
        "Deferred tool",
        RESPONSES,
        _items(QUESTION, tools=[SEARCH, function("later", defer_loading=True)]),
        "^(?s:(?!later).)*$",
        '"name": "later"',
    ),
    Difference(
        "Reference to a listed tool",
        MESSAGES,
        _turns(*_answered([reference("weather")])),
        "</tool_result><｜Assistant｜>",
        "Updated Tool Schemas",
        V41,
    ),
    Difference(
        "Tool search",
        RESPONSES,
        _items(QUESTION, _SEARCHED, search_output("a", function("later")), tools=[SEARCH]),
        "(?s)<tool_result>later.*Updated Tool Schemas",
        r"<tool_result>\[{|Weather\?<｜Assistant｜><think>$",
    ),
    Difference(
        "`additional_tools`",
        RESPONSES,
        {"input": [{"type": "additional_tools", "role": "developer", "tools": [function("later")]}, QUESTION]},
        '"name": "later"',
        "^(?s:(?!later).)*$",
    ),
    Difference("Custom tool", RESPONSES, _items(QUESTION, tools=[PATCH]), "Edits files", "Begin Patch"),
    Difference("Custom tool", RESPONSES, _items(QUESTION, tools=[PATCH | {"name": "exec"}]), '"name": "exec"', REFUSED),
    Difference(
        "Namespace description",
        RESPONSES,
        _items(QUESTION, tools=[namespace("notes", function("find"), description="Mine.")]),
        r'"Mine\.\\nAbout',
        '"About find',
        V4,
    ),
    Difference(
        "`strict` tool",
        RESPONSES,
        _items(QUESTION, tools=[function("weather", strict=True)]),
        '"integer"}}}}',
        '"additionalProperties": false',
    ),
    Difference(
        "Reasoning summary",
        RESPONSES,
        _items(QUESTION, _SUMMARY, _SUNNY, QUESTION),
        "<think>Short",
        "<think></think>Sunny",
    ),
    Difference(
        "Two replies in a row",
        RESPONSES,
        _items(QUESTION, _SUNNY, _SUNNY, QUESTION),
        r"Sunny\.<｜end▁of▁sentence｜><｜Assistant｜>",
        r"Sunny\.\n\nSunny",
    ),
    Difference(
        "Two replies in a row",
        RESPONSES,
        _items(QUESTION, reasoning("A"), reasoning("B"), _SUNNY, QUESTION),
        "<think>A</think>",
        "<think>A\nB</think>",
    ),
    Difference(
        "Last reply without tools",
        RESPONSES,
        {"input": [QUESTION, reasoning("Hm."), _SUNNY]},
        r"<think>Hm\.</think>Sunny",
        "｜></think>Sunny",
    ),
    Difference(
        "Irregular request",
        MESSAGES,
        _turns(*_answered("Cold")[:2], QUESTION),
        r"Weather\?<｜Assistant｜><think>$",
        REFUSED,
    ),
    Difference(
        "Irregular request",
        MESSAGES,
        _turns(QUESTION, says("assistant", {"type": "redacted_thinking", "data": "x"}, text("Sunny.")), QUESTION),
        "Sunny",
        REFUSED,
    ),
    Difference(
        "Irregular request",
        MESSAGES,
        {"tools": [tool("weather"), {"type": "web_search_20250305", "name": "web_search"}]},
        "## Tools",
        REFUSED,
    ),
    Difference(
        "Irregular request",
        RESPONSES,
        _items(QUESTION, *[function_call("a"), function_output("a", "Cold")] * 2),
        "Cold",
        REFUSED,
    ),
]
