"""`seekgate doctor`: checks a live engine against what the proxy needs from it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from typing import Any, Literal, NamedTuple

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from seekgate.engines.client import Backend
from seekgate.models.discovery import TOKENIZER_FIX, Discovered, discover
from seekgate.settings.schema import ModelSettings, Settings
from seekgate.transport.clock import tick_every_second
from seekgate_rewriters import APIS, Cache, make_plan
from seekgate_rewriters.errors import BadRequestError, RequestError, SetupError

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
        backend = Backend(model.engine_address())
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


async def _examine(backend: Backend, model: ModelSettings, settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    check = "engine"
    try:
        card = await backend.card()
        yield check, Finding("ok", card.kind.name)
        yield "model", Finding("ok", card.model)
        check = "profile"
        found = await discover(backend, card, model, settings)
    except (SetupError, RequestError) as error:
        yield check, _failed(error)
        return
    yield check, Finding("ok", f"{found.profile.name}, from {found.profile_source}")
    yield "context", Finding("ok", f"{found.context_length} tokens")
    yield "tokenizer", await _guarded(_check_tokenizer(found))
    yield "markers", await _guarded(_check_markers(found))
    yield "constraints", await _guarded(_check_constraints(found))
    for name, sample in _CHAT_SAMPLES.items():
        if "tools" not in sample or found.profile.format.call_syntax:
            yield f"engine's chat: {name}", await _guarded(_compare_chat(found, sample))


def _failed(error: SetupError | RequestError) -> Finding:
    if isinstance(error, SetupError):
        return Finding("FAIL", "not settled", str(error))
    return Finding("FAIL", error.reason, "check --backend, that the engine has finished loading, and its log")


async def _guarded(check: Awaitable[Finding]) -> Finding:
    try:
        return await check
    except (SetupError, RequestError) as error:
        return _failed(error)


async def _check_tokenizer(found: Discovered) -> Finding:
    agree = await found.tokenizers_agree()
    if agree is None:
        return Finding("note", "not compared: the engine has no tokenize route")
    return Finding("ok", "agrees with the engine's") if agree else Finding("FAIL", "differs", TOKENIZER_FIX)


async def _check_markers(found: Discovered) -> Finding:
    """A large bias makes the model write each marker, to see whether it comes back as text."""
    lost: list[str] = []
    unchecked: list[str] = []
    for marker in found.profile.format.output_markers(found.vocabulary.control_ids):
        options = {"max_tokens": 1, "temperature": 0, "logit_bias": {str(found.vocabulary.control_ids[marker]): 100}}
        text = await found.engine.sample(found.probe(), options)
        if marker not in text:
            (unchecked if text else lost).append(marker)
    if lost:
        return Finding("FAIL", f"dropped from the output: {' '.join(lost)}", found.engine.kind.marker_fix)
    if unchecked:
        return Finding("note", f"not checked, as the model would not write: {' '.join(unchecked)}")
    return Finding("ok", "survive decoding")


async def _check_constraints(found: Discovered) -> Finding:
    fix = found.engine.kind.constraint_fix
    try:
        enforced = await found.engine.probe_constraints(found.probe())
    except BadRequestError as error:
        return Finding("FAIL", error.reason, fix)
    return Finding("ok", "enforced") if enforced else Finding("FAIL", "not enforced", fix)


async def _compare_chat(found: Discovered, sample: dict[str, Any]) -> Finding:
    """A difference is no failure, since the proxy does not use that endpoint. It shows what the proxy is saving."""
    engine = found.engine
    body = sample | {"model": engine.card.model, "max_tokens": 1, "chat_template_kwargs": {"thinking": False}}
    request = APIS["chat"].read(msgspec.json.encode(body), Cache(0))
    pieces = make_plan(request, found.profile, found.defaults).pieces()
    ids = found.vocabulary.encode(pieces).tolist()
    status, answer = await engine.backend.ask("/v1/chat/completions", body | engine.kind.chat_prompt_fields, _TIMEOUT)
    if status != 200:
        return Finding("note", f"refused (status {status}); seekgate serves it")
    count = (answer.get("usage") or {}).get("prompt_tokens")
    theirs = engine.kind.chat_prompt(answer)
    if count != len(ids) or theirs not in (None, ids, "".join(pieces)):
        return Finding("note", f"differs from the checkpoint ({count} tokens against {len(ids)})")
    return Finding("ok", "same as the checkpoint" if theirs else "same length as the checkpoint's")
