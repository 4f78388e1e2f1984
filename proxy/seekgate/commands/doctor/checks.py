"""Each row of the doctor's table."""

import json
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from seekgate.engines.client import EngineClient
from seekgate.engines.errors import IdsRefusedError
from seekgate.engines.stream import Timeouts
from seekgate.models.discovery import LoadedModel, check_tokenizer, choose_routes, load_model
from seekgate.settings.schema import ModelSettings
from seekgate_rewriters import APIS, Cache, make_plan
from seekgate_rewriters.errors import BadRequestError, EngineError, RequestError, SetupError
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.types.constraint import CallGrammar
from seekgate_rewriters.types.engine import EngineRequest

_TIMEOUTS = Timeouts(first_token=120, idle=120)
_QUESTION = {"role": "user", "content": "What time is it?"}
_TOOL = {"name": "clock", "description": "Tells the time.", "parameters": {"type": "object", "properties": {}}}
_CHAT_SAMPLES: dict[str, dict[str, Any]] = {
    "system + tools": {
        "messages": [{"role": "system", "content": "Be brief."}, _QUESTION],
        "tools": [{"type": "function", "function": _TOOL}],
    },
    "developer": {"messages": [{"role": "developer", "content": "Be brief."}, _QUESTION]},
}
_ONE_WORD_GRAMMAR = CallGrammar(
    structural_tag=json.dumps({"type": "structural_tag", "format": {"type": "const_string", "value": "enforced"}}),
    gbnf='root ::= "enforced"',
)


@dataclass(frozen=True)
class Finding:
    """The result of one check. A note is worth knowing, but the model can be served."""

    verdict: Literal["ok", "note", "FAIL"]
    result: str
    fix: str | None = None


async def examine(backend: EngineClient, model: ModelSettings) -> dict[str, Finding]:
    """The findings by the name of their check. It stops early if the model cannot be loaded."""
    try:
        card = await backend.card()
    except (SetupError, RequestError) as error:
        return {"engine": _failed(error)}
    findings = {"engine": Finding("ok", card.kind.name), "model": Finding("ok", card.model)}
    try:
        loaded = await load_model(backend, card, model, _TIMEOUTS)
        loaded = await choose_routes(loaded, model, _TIMEOUTS.first_token)
    except SetupError as error:
        return findings | {"profile": _failed(error)}
    except RequestError as error:
        return findings | {"route": _failed(error)}
    has_calls = loaded.profile.dialect.has_calls
    findings |= {
        "profile": Finding("ok", f"{loaded.profile.name}, from {loaded.profile_source}"),
        "output grammar": _output_grammar(loaded),
        "context": Finding("ok", f"{loaded.context_length} tokens"),
        "route": _route(loaded),
        "images": _images(loaded),
        "tokenizer": await _guarded(_check_tokenizer(loaded)),
        "markers": await _guarded(_check_markers(loaded)),
        "constraints": await _guarded(_check_constraints(loaded)),
    }
    if has_calls:
        findings["strict calls"] = await _guarded(_check_call_grammar(loaded))
    for name, sample in _CHAT_SAMPLES.items():
        if has_calls or "tools" not in sample:
            findings[f"engine's chat: {name}"] = await _guarded(_compare_chat(loaded, sample))
    return findings


def _failed(error: SetupError | RequestError) -> Finding:
    if isinstance(error, SetupError):
        return Finding("FAIL", "not settled", str(error))
    if isinstance(error, IdsRefusedError):
        return Finding("FAIL", "token ids are refused", error.reason)
    return Finding("FAIL", error.reason, "check --backend, that the engine has finished loading, and its log")


async def _guarded(check: Awaitable[Finding]) -> Finding:
    try:
        return await check
    except (SetupError, RequestError) as error:
        return _failed(error)


def _output_grammar(loaded: LoadedModel) -> Finding:
    if not loaded.profile.dialect.has_calls:
        fix = f"if the model calls tools, pass --output-grammar with one of: {', '.join(DIALECTS)}"
        return Finding("note", "none, so requests with tools are refused", fix)
    return Finding("ok", loaded.profile.dialect.name)


def _route(loaded: LoadedModel) -> Finding:
    path = loaded.engine.route.path
    if loaded.route_advice:
        return Finding("note", f"{path}; the engine's own route would answer sooner", loaded.route_advice)
    return Finding("ok", path)


def _images(loaded: LoadedModel) -> Finding:
    if route := loaded.engine.image_route:
        return Finding("ok", f"reach the model through {route.path}")
    if loaded.image_advice:
        return Finding("note", "become placeholders, although the checkpoint has vision", loaded.image_advice)
    return Finding("ok", "become placeholders, as the checkpoint has no vision")


async def _check_tokenizer(loaded: LoadedModel) -> Finding:
    if await check_tokenizer(loaded):
        return Finding("ok", "agrees with the engine's")
    return Finding("note", "not compared: the engine has no tokenize route")


async def _check_markers(loaded: LoadedModel) -> Finding:
    """A large bias makes the model write each marker, to see whether it comes back as text."""
    engine = loaded.engine
    lost: list[str] = []
    unchecked: list[str] = []
    for marker in engine.target.markers:
        if marker in loaded.profile.dialect.end_tokens:
            continue  # it ends the answer, so no engine shows it
        options = {"temperature": 0, "logit_bias": {str(loaded.tokenizer.control_ids[marker]): 100}}
        try:
            sample = await engine.sample(EngineRequest(engine.greeting, 1, options), engine.kind.completions)
        except BadRequestError:
            # As TensorRT-LLM does under speculative decoding.
            return Finding("note", "not checked, as the engine refuses a logit bias")
        if not sample.text:
            lost.append(marker)
        elif marker not in sample.text:
            unchecked.append(marker)
    if lost:
        return Finding("FAIL", f"dropped from the output: {' '.join(lost)}", engine.kind.marker_fix)
    if unchecked:
        return Finding("note", f"not checked, as the model would not write: {' '.join(unchecked)}")
    return Finding("ok", "survive decoding")


async def _check_constraints(loaded: LoadedModel) -> Finding:
    fix = loaded.engine.kind.constraint_fix
    try:
        is_enforced = await loaded.engine.probe_constraints()
    except BadRequestError as error:
        return Finding("FAIL", error.reason, fix)
    return Finding("ok", "enforced") if is_enforced else Finding("FAIL", "not enforced", fix)


async def _check_call_grammar(loaded: LoadedModel) -> Finding:
    """No failure, since the proxy checks a strict call itself."""
    engine = loaded.engine
    unheld = Finding("note", "checked by seekgate, but not held to their schema", engine.kind.constraint_fix)
    try:
        sample = await engine.sample(EngineRequest(engine.greeting, 16, constraint=_ONE_WORD_GRAMMAR))
    except BadRequestError, EngineError:
        return unheld
    return Finding("ok", "held to their schema") if sample.text.startswith("enforced") else unheld


async def _compare_chat(loaded: LoadedModel, sample: dict[str, Any]) -> Finding:
    """A difference is no failure, since the proxy does not use that endpoint. It shows what the proxy is saving."""
    engine = loaded.engine
    body = sample | {"model": engine.card.request_name, "max_tokens": 1, "chat_template_kwargs": {"thinking": False}}
    request = APIS["chat"].read(msgspec.json.encode(body), Cache(0))
    pieces = make_plan(request, loaded.profile, loaded.defaults).pieces()
    ids = list(loaded.tokenizer.encode(pieces))
    body |= engine.kind.chat_prompt_fields
    answer = await engine.backend.request("/v1/chat/completions", body, _TIMEOUTS.first_token)
    if answer.status != 200:
        return Finding("note", f"refused (status {answer.status}); seekgate serves it")
    count = (answer.json.get("usage") or {}).get("prompt_tokens")
    theirs = engine.kind.chat_prompt(answer.json)
    if count != len(ids) or theirs not in (None, ids, "".join(pieces)):
        return Finding("note", f"differs from the checkpoint ({count} tokens against {len(ids)})")
    return Finding("ok", "same as the checkpoint" if theirs else "same length as the checkpoint's")
