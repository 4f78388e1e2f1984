"""seekgate alone, with default settings, across its APIs, profiles and kinds of load."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks import scenarios, texts, workloads
from benchmarks.answers import TURNS, Recital
from benchmarks.apis import CHAT, MESSAGES, RESPONSES
from benchmarks.harness import FrontEnd, seekgate
from benchmarks.routes import CHAT_STREAM, Generate, Inspect, Route
from benchmarks.tables import Measure, markdown, medians
from benchmarks.texts import V4

_BASELINE = "chat, streamed"
_TEMPLATE = Path(__file__).with_name("template.jinja")
_MILLION = 1_000_000

Rows = dict[str, Measure]


async def wide(program: str, rounds: int, only: Sequence[str]) -> None:
    tables = _tables(program)
    chosen = {
        title: {name: row for name, row in rows.items() if any(part in f"{title}: {name}" for part in only or [""])}
        for title, (_, rows) in tables.items()
    }
    if not any(chosen.values()):
        names = "\n".join(f"{title}: {name}" for title, (_, rows) in tables.items() for name in rows)
        raise SystemExit(f"--only matches none of these rows:\n{names}")
    for title, rows in chosen.items():
        if rows:
            print(markdown(title, tables[title][0], await medians(rows, rounds), _BASELINE), flush=True)


def _tables(program: str) -> dict[str, tuple[str, Rows]]:
    proxy = seekgate(program)
    return {
        "APIs and profiles": (
            "The race's conversations. In brackets, the ratio to streamed Chat Completions on V4.",
            _apis(proxy) | _profiles(program),
        ),
        "Output": ("100 streams at 50 tokens a second, each mostly of one kind.", _output(proxy)),
        "Prompts": ("A dialogue seen for the first time, then its next turns.", _prompts(proxy)),
        "Crowds": ("Agents that take turns. The cache holds 256 MiB.", _crowds(proxy)),
        "Growth": ("Ten times the size should cost about ten times as much.", _growth(proxy)),
        "Pauses": ("The longest silence on streams that get a token every 2 ms, as a request arrives.", _pauses(proxy)),
        "Commands": ("Wall time. The request to render has 120k tokens.", _commands(program)),
    }


def _apis(proxy: FrontEnd) -> Rows:
    apis = {"chat": CHAT, "messages": MESSAGES, "responses": RESPONSES}
    modes = {"streamed": True, "whole": False}
    generating = {f"{name}, {mode}": Generate(api, modes[mode]) for name, api in apis.items() for mode in modes}
    suffixes = {"chat": "render", "messages": "count_tokens", "responses": "input_tokens"}
    inspecting = {f"{name}, {suffix}": Inspect(apis[name], suffix) for name, suffix in suffixes.items()}
    routes: dict[str, Route] = {**generating, **inspecting}
    return {name: partial(scenarios.same_conversation, proxy, route) for name, route in routes.items()}


def _profiles(program: str) -> Rows:
    proxies = {profile: seekgate(program, profile) for profile in TURNS if profile != V4}
    proxies["template"] = seekgate(program, template=_TEMPLATE)
    return {f"profile {name}": partial(scenarios.same_conversation, proxy) for name, proxy in proxies.items()}


def _output(proxy: FrontEnd) -> Rows:
    recitals = {"reasoning": Recital(800, 0, 0), "text": Recital(0, 800, 0), "tool argument": Recital(0, 0, 800)}
    return {name: partial(scenarios.output, proxy, recital) for name, recital in recitals.items()}


def _prompts(proxy: FrontEnd) -> Rows:
    kinds = {"code": texts.code, "English": texts.english, "Chinese": texts.chinese, "JSON": texts.records}
    cases = [("code", 10**power) for power in range(2, 7)] + [(kind, 100_000) for kind in kinds if kind != "code"]
    return {f"{kind}, {tokens:,}": partial(scenarios.prompts, proxy, tokens, kinds[kind]) for kind, tokens in cases}


def _crowds(proxy: FrontEnd) -> Rows:
    return {
        "8 agents with 500 tools": partial(scenarios.crowd, proxy, agents=8, length=20, turns=8, tools=500),
        "200 agents within the cache": partial(scenarios.crowd, proxy, agents=200, length=20, turns=2),
        "200 agents beyond the cache": partial(scenarios.crowd, proxy, agents=200, length=90, turns=1),
    }


def _growth(proxy: FrontEnd) -> Rows:
    def long_call(size: int) -> Generate:
        return Generate(recital=Recital(0, 0, size, tokens_per_event=8, interval=0))

    cases = {
        "a million tokens, cold": lambda size: (workloads.dialogue(size, size, texts.english), CHAT_STREAM),
        "a 1 MB tool argument, in the history": lambda size: (workloads.after_long_call(size, size), CHAT_STREAM),
        "a 1 MB tool argument, streamed": lambda size: (workloads.question(size), long_call(size)),
    }
    return {name: partial(scenarios.growth, proxy, make) for name, make in cases.items()}


def _pauses(proxy: FrontEnd) -> Rows:
    cases = {
        "a small request": lambda: workloads.question(1),
        "a million tokens in 1,000 messages": lambda: workloads.dialogue(1, _MILLION),
        "a million tokens in one message": lambda: workloads.as_one_message(workloads.dialogue(1, _MILLION)),
        "4 MB of one letter": lambda: workloads.alternating(["a" * 4 * _MILLION]),
        "a schema of 30,000 properties": lambda: workloads.with_huge_schema(30_000),
        "4,900 tiny messages": lambda: workloads.alternating([str(at) for at in range(4_899)]),
        "a schema of 4,900 properties": lambda: workloads.with_huge_schema(4_900),
        "99,999 tiny messages": lambda: workloads.alternating([str(at) for at in range(99_999)]),
    }
    return {name: partial(scenarios.pause, proxy, make) for name, make in cases.items()}


def _commands(program: str) -> Rows:
    return {
        "serve, to the first answer": partial(scenarios.start_up, seekgate(program)),
        "render": partial(scenarios.render_command, program, counts_tokens=False),
        "render --tokenizer": partial(scenarios.render_command, program, counts_tokens=True),
    }
