"""`seekgate doctor`: checks a live engine against what the proxy needs from it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from typing import Any, Literal, NamedTuple

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from seekgate.engines.client import EngineClient
from seekgate.models.discovery import TOKENIZER_FIX, LoadedModel, discover
from seekgate.settings.schema import ModelSettings, Settings
from seekgate.transport.clock import tick_every_second
from seekgate_rewriters import APIS, Cache, make_plan
from seekgate_rewriters.errors import BadRequestError, RequestError, SetupError
from seekgate_rewriters.types.engine import EngineRequest

Verdict = Literal["ok", "note", "FAIL"]

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "bold red"}
_TIMEOUT = 120
_QUESTION = {"role": "user", "content": "What time is it?"}
_TOOL = {"name": "clock", "description": "Tells the time.", "parameters": {"type": "object", "properties": {}}}
_CHAT_SAMPLES: dict[str, dict[str, Any]] = {
    "system + tools": {
        "messages": [{"role": "system", "content": "Be brief."}, _QUESTION],
        "tools": [{"type": "function", "function": _TOOL}],
    },
    "developer": {"messages": [{"role": "developer", "content": "Be brief."}, _QUESTION]},
}


class Finding(NamedTuple):
    verdict: Verdict
    result: str
    fix: str = ""


async def doctor(settings: Settings) -> bool:
    """Prints a table for each model. True if nothing failed."""
    console, healthy = Console(highlight=False), True
    settings = settings.model_copy(update={"first_token_timeout": _TIMEOUT, "idle_timeout": _TIMEOUT})
    for model in settings.models:
        backend = EngineClient(model.engine_address())
        clock = asyncio.create_task(tick_every_second(backend.pool.tick))
        findings = [row async for row in _examine(backend, model, settings)]
        clock.cancel()
        backend.pool.close()
        table = Table(box=None, show_header=False, pad_edge=False)
        for check, (verdict, result, _) in findings:
            table.add_row(Text(verdict, _COLOURS[verdict]), check, Text(result))
        console.print(Text(backend.url, "bold"), table)
        for check, finding in findings:
            if finding.verdict == "FAIL":
                healthy = False
                console.print(Text(f"Fix for {check}: {finding.fix}"), soft_wrap=True)
    return healthy


async def _examine(
    backend: EngineClient, model: ModelSettings, settings: Settings
) -> AsyncIterator[tuple[str, Finding]]:
    check = "engine"
    try:
        card = await backend.card()
        yield check, Finding("ok", card.kind.name)
        yield "model", Finding("ok", card.model)
        check = "profile"
        loaded = await discover(backend, card, model, settings)
    except (SetupError, RequestError) as error:
        yield check, _failed(error)
        return
    yield check, Finding("ok", f"{loaded.profile.name}, from {loaded.profile_source}")
    yield "context", Finding("ok", f"{loaded.context_length} tokens")
    yield "tokenizer", await _guarded(_check_tokenizer(loaded))
    yield "markers", await _guarded(_check_markers(loaded))
    yield "constraints", await _guarded(_check_constraints(loaded))
    for name, sample in _CHAT_SAMPLES.items():
        if "tools" not in sample or loaded.profile.dialect.has_calls:
            yield f"engine's chat: {name}", await _guarded(_compare_chat(loaded, sample))


def _failed(error: SetupError | RequestError) -> Finding:
    if isinstance(error, SetupError):
        return Finding("FAIL", "not settled", str(error))
    return Finding("FAIL", error.reason, "check --backend, that the engine has finished loading, and its log")


async def _guarded(check: Awaitable[Finding]) -> Finding:
    try:
        return await check
    except (SetupError, RequestError) as error:
        return _failed(error)


async def _check_tokenizer(loaded: LoadedModel) -> Finding:
    agree = await loaded.tokenizers_agree()
    if agree is None:
        return Finding("note", "not compared: the engine has no tokenize route")
    return Finding("ok", "agrees with the engine's") if agree else Finding("FAIL", "differs", TOKENIZER_FIX)


async def _check_markers(loaded: LoadedModel) -> Finding:
    """A large bias makes the model write each marker, to see whether it comes back as text."""
    lost: list[str] = []
    unchecked: list[str] = []
    for marker in loaded.profile.renderer.output_markers(loaded.tokenizer.control_ids):
        options = {"temperature": 0, "logit_bias": {str(loaded.tokenizer.control_ids[marker]): 100}}
        text = await loaded.engine.sample(EngineRequest(loaded.probe(), 1, options))
        if marker not in text:
            (unchecked if text else lost).append(marker)
    if lost:
        return Finding("FAIL", f"dropped from the output: {' '.join(lost)}", loaded.engine.kind.marker_fix)
    if unchecked:
        return Finding("note", f"not checked, as the model would not write: {' '.join(unchecked)}")
    return Finding("ok", "survive decoding")


async def _check_constraints(loaded: LoadedModel) -> Finding:
    fix = loaded.engine.kind.constraint_fix
    try:
        enforced = await loaded.engine.probe_constraints(loaded.probe())
    except BadRequestError as error:
        return Finding("FAIL", error.reason, fix)
    return Finding("ok", "enforced") if enforced else Finding("FAIL", "not enforced", fix)


async def _compare_chat(loaded: LoadedModel, sample: dict[str, Any]) -> Finding:
    """A difference is no failure, since the proxy does not use that endpoint. It shows what the proxy is saving."""
    engine = loaded.engine
    body = sample | {"model": engine.card.model, "max_tokens": 1, "chat_template_kwargs": {"thinking": False}}
    request = APIS["chat"].read(msgspec.json.encode(body), Cache(0))
    pieces = make_plan(request, loaded.profile, loaded.defaults).pieces()
    ids = loaded.tokenizer.encode(pieces).tolist()
    status, answer = await engine.backend.request_json(
        "/v1/chat/completions", body | engine.kind.chat_prompt_fields, _TIMEOUT
    )
    if status != 200:
        return Finding("note", f"refused (status {status}); seekgate serves it")
    count = (answer.get("usage") or {}).get("prompt_tokens")
    theirs = engine.kind.chat_prompt(answer)
    if count != len(ids) or theirs not in (None, ids, "".join(pieces)):
        return Finding("note", f"differs from the checkpoint ({count} tokens against {len(ids)})")
    return Finding("ok", "same as the checkpoint" if theirs else "same length as the checkpoint's")
