"""seekgate alone, across its APIs, models, features and kinds of load."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from benchmarks import features, scenarios, texts, workloads
from benchmarks.answers import Script
from benchmarks.apis import CHAT, MESSAGES, RESPONSES
from benchmarks.harness import FrontEnd, seekgate
from benchmarks.models import MARKUPS, V4, V41
from benchmarks.processes import TOOLS
from benchmarks.report import Report
from benchmarks.routes import CHAT_STREAM, DryRun, Generate
from benchmarks.scenarios import usual_work
from benchmarks.tables import Measure, choose_rows, markdown, medians, with_ratios
from benchmarks.tool_loop import History, tool_loop

_MILLION = 1_000_000
_APIS = {"Chat": CHAT, "Messages": MESSAGES, "Responses": RESPONSES}
_VALKEY = f"'{TOOLS}/valkey/bin/valkey-server' --bind 127.0.0.1 --port {{spare_port}} --save ''"


@dataclass(frozen=True)
class Row:
    measure: Measure
    baseline: str | None = None
    """The row of the same table to which this one shows its ratios."""


@dataclass(frozen=True)
class Table:
    corner: str
    rows: dict[str, Row]


async def wide(program: str, rounds: int, only: Sequence[str], report: Report) -> None:
    all_tables = tables(program)
    for title, names in choose_rows({title: table.rows for title, table in all_tables.items()}, only).items():
        table = all_tables[title]
        figures = await medians({name: table.rows[name].measure for name in names}, rounds)
        cells = {name: with_ratios(figures[name], figures.get(table.rows[name].baseline, {})) for name in names}
        report.add_table(title, markdown(table.corner, cells))


def tables(program: str) -> dict[str, Table]:
    proxy = seekgate(program)
    with_vision = replace(seekgate(program, V41), protocol="generate", has_vision=True)
    return {
        "Models": Table("Model", _models(program)),
        "APIs and features": Table("Request", _apis(proxy) | _features(proxy)),
        "The store": Table("API, store and history", _stores(proxy)),
        "Screenshots": Table("API and screenshots", _screenshots(with_vision)),
        "Prompts": Table("Text", _prompts(proxy)),
        "Crowds": Table("Load", _crowds(proxy)),
        "Quiet spells": Table("Model", _quiet_spells(program)),
        "Growth": Table("Work", _growth(proxy)),
        "Pauses": Table("The request that arrives", _pauses(proxy, with_vision)),
        "Start-up": Table("Model", _start_ups(program)),
    }


def _with_variable(proxy: FrontEnd, assignment: str) -> FrontEnd:
    return replace(proxy, command=f"env {assignment} {proxy.command}")


def _models(program: str) -> dict[str, Row]:
    return {model: Row(partial(usual_work, seekgate(program, model)), None if model == V4 else V4) for model in MARKUPS}


def _apis(proxy: FrontEnd) -> dict[str, Row]:
    others = {
        "Messages": Generate(MESSAGES),
        "Responses": Generate(RESPONSES),
        "Chat, not streamed": Generate(stream=False),
        "Messages, counting tokens": DryRun(MESSAGES, "count_tokens"),
    }
    rows = {name: Row(partial(usual_work, proxy, route), "Chat") for name, route in others.items()}
    return {"Chat": Row(partial(usual_work, proxy)), **rows}


def _features(proxy: FrontEnd) -> dict[str, Row]:
    on_ids = replace(proxy, protocol="generate")
    inspected = _with_variable(proxy, "SEEKGATE_INSPECTOR_PORT={spare_port}")
    traced = _with_variable(proxy, "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:{engine_port}")
    logprobs = Generate(logprobs=True)
    on_chat = {
        "ids route": partial(usual_work, on_ids, confirm=features.took_ids_route),
        "log probabilities": partial(usual_work, proxy, logprobs),
        "log probabilities, ids route": partial(usual_work, on_ids, logprobs, features.took_ids_route),
        "inspector on": partial(usual_work, inspected, confirm=features.inspector_lists_requests),
        "spans on": partial(usual_work, traced, confirm=features.exported_spans),
    }
    rows = {f"Chat, {feature}": Row(measure, "Chat") for feature, measure in on_chat.items()}
    rows["Responses, log probabilities"] = Row(
        partial(usual_work, proxy, replace(logprobs, api=RESPONSES)), "Responses"
    )
    for name, api in _APIS.items():
        measure = partial(usual_work, proxy, Generate(api, strict=True), features.sent_grammar)
        rows[f"{name}, strict call"] = Row(measure, name)
    return rows


def _stores(proxy: FrontEnd) -> dict[str, Row]:
    without_store = _with_variable(proxy, "SEEKGATE_STORE=none")
    on_valkey = _with_variable(proxy, "SEEKGATE_STORE=redis://127.0.0.1:{spare_port}")
    stores = {"memory": proxy, "Valkey": replace(on_valkey, other_commands=[_VALKEY])}
    whole = {"sent whole": History.WHOLE}
    restored = {"reasoning restored": History.WITHOUT_REASONING}
    by_id = {"`previous_response_id`": History.PREVIOUS_RESPONSE_ID}
    histories = {"Chat": whole | restored, "Messages": restored, "Responses": whole | restored | by_id}
    rows = {}
    for name, api in _APIS.items():
        baseline = f"{name}, no store"
        rows[baseline] = Row(partial(tool_loop, without_store, api, History.WHOLE))
        for label, history in histories[name].items():
            for store, front_end in stores.items():
                rows[f"{name}, {store}, {label}"] = Row(partial(tool_loop, front_end, api, history), baseline)
    return rows


def _screenshots(proxy: FrontEnd) -> dict[str, Row]:
    cases = [("Chat", 1), *((name, 20) for name in _APIS)]
    return {f"{name}, {count}": Row(partial(scenarios.screenshots, proxy, _APIS[name], count)) for name, count in cases}


def _prompts(proxy: FrontEnd) -> dict[str, Row]:
    measure = partial(scenarios.prompts, proxy)
    return {
        "Code, short": Row(partial(measure, 1000, texts.code)),
        "Code": Row(partial(measure, 100_000, texts.code)),
        "Code, very long": Row(partial(measure, _MILLION, texts.code)),
        "English": Row(partial(measure, 100_000, texts.english)),
        "Chinese": Row(partial(measure, 100_000, texts.chinese)),
        "JSON": Row(partial(measure, 100_000, texts.records)),
    }


def _crowds(proxy: FrontEnd) -> dict[str, Row]:
    measure = partial(scenarios.crowd, proxy)
    return {
        "8 agents with 500 tools": Row(partial(measure, agents=8, length=20, turns=8, tools=500)),
        "200 agents within the cache": Row(partial(measure, agents=200, length=20, turns=2)),
        "200 agents beyond the cache": Row(partial(measure, agents=200, length=90, turns=1)),
    }


def _quiet_spells(program: str) -> dict[str, Row]:
    return {model: Row(partial(scenarios.after_quiet, seekgate(program, model))) for model in (V4, "qwen3.5")}


def _growth(proxy: FrontEnd) -> dict[str, Row]:
    def long_call(size: int) -> Generate:
        return Generate(script=Script(argument=size, tokens_per_event=8, interval=0))

    cases = {
        "A million new tokens": lambda size: (workloads.dialogue(size, size, texts.english), CHAT_STREAM),
        "A 1 MB tool argument, in the history": lambda size: (workloads.after_long_call(size, size), CHAT_STREAM),
        "A 1 MB tool argument, streamed": lambda size: (workloads.question(size), long_call(size)),
    }
    return {name: Row(partial(scenarios.growth, proxy, work_of_size)) for name, work_of_size in cases.items()}


def _pauses(proxy: FrontEnd, with_vision: FrontEnd) -> dict[str, Row]:
    cases = {
        "A small request": lambda: workloads.question(1),
        "A million tokens in 1,000 messages": lambda: workloads.dialogue(1, _MILLION),
        "A million tokens in one message": lambda: workloads.as_one_message(workloads.dialogue(1, _MILLION)),
        "4 MB of one letter": lambda: workloads.alternating(["a" * 4 * _MILLION]),
        "A schema of 30,000 properties": lambda: workloads.with_huge_schema(30_000),
        "99,999 tiny messages": lambda: workloads.alternating([str(at) for at in range(99_999)]),
    }
    rows = {name: Row(partial(scenarios.pause, proxy, make)) for name, make in cases.items()}
    screenshots = partial(workloads.with_screenshots, 20, later_turns=0)
    return rows | {"Twenty screenshots": Row(partial(scenarios.pause, with_vision, screenshots))}


def _start_ups(program: str) -> dict[str, Row]:
    return {model: Row(partial(scenarios.start_up, seekgate(program, model))) for model in (V4, "qwen3.5")}
