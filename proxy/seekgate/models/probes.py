"""Short requests that show what an engine really does. They run when a model is loaded, and not at each poll."""

import asyncio
from dataclasses import dataclass

from seekgate.engines.client import EngineClient, ModelCard
from seekgate.engines.completions import Completions
from seekgate.engines.errors import IdsRefusedError, read_failure
from seekgate.engines.routes.completions import COMPLETIONS_PATH
from seekgate.engines.routes.route import EngineRoute, Fields
from seekgate_rewriters.errors import EngineTimeoutError, RequestError, SetupError, UnavailableError
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.prompt.checks import tokenizer_sample
from seekgate_rewriters.types.engine import EngineRequest, Prompt

# Readiness waits for the probes, and a saturated engine may queue them for minutes.
PROBE_SECONDS = 5

_BUSY_OR_STARTING = (429, 502, 503, 504)
_FAULTS_THAT_MAY_PASS = (None, 500, 502, 504)


@dataclass(frozen=True, kw_only=True)
class RouteVerdict:
    """What a probe showed about a route."""

    problem: str | None = None
    """Why the route is not to be used."""
    is_final: bool = True
    """False if the engine was too busy to answer, or failed in a way that may pass."""


async def require_token_ids(backend: EngineClient, card: ModelCard, details: Fields) -> None:
    """Some routers list the engine's models and pass its health checks, but take only text as a prompt."""
    body = {"model": card.request_name, "prompt": [0], "max_tokens": 1, "stream": True}
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            answer = await backend.request(COMPLETIONS_PATH, body)
    except TimeoutError:
        return  # a refusal comes at once, so the probe was waiting in the engine's queue
    if answer.status == 200:
        return
    reason = f"status {answer.status}: {read_failure(answer.status, answer.body).message}"
    if answer.status in _BUSY_OR_STARTING:
        raise UnavailableError(f"the engine is overloaded or starting ({reason})")
    if fix := card.kind.ids_fix(details):
        raise SetupError(f"{backend.url} refuses token ids; {fix}")
    raise IdsRefusedError(
        f"{COMPLETIONS_PATH} refuses a prompt of token ids ({reason}); if a router stands between the proxy and "
        "the engine, put it in front of the proxy instead"
    )


async def tokenizers_agree(engine: Completions, profile: Profile) -> bool | None:
    """None if the engine has no route to ask. It would take another tokenizer's ids without complaint."""
    pieces = tokenizer_sample(profile)
    ours = list(engine.target.tokenizer.encode(pieces))
    body = {"model": engine.card.base_model, engine.kind.tokenize_field: "".join(pieces)}
    answer = await engine.backend.request(engine.kind.tokenize_path, body)
    theirs = answer.json.get("tokens")
    if not isinstance(theirs, list):
        return None
    # Some engines put a start token in front.
    return ours in (theirs, theirs[1:])


async def probe_route(engine: Completions, route: EngineRoute, prompt: Prompt, timeout: float) -> RouteVerdict:
    """Whether the route can take a prompt like this one."""
    try:
        async with asyncio.timeout(timeout):
            sample = await engine.sample(EngineRequest(prompt, max_tokens=1), route)
    except TimeoutError, EngineTimeoutError:
        # The route has queued the probe. If it refuses a request after all, that request falls back by itself.
        return RouteVerdict(is_final=False)
    except UnavailableError:
        raise  # that says nothing about the route
    except RequestError as error:
        problem = f"{route.path} answers status {error.engine_status}" if error.engine_status else error.reason
        return RouteVerdict(problem=problem, is_final=error.engine_status not in _FAULTS_THAT_MAY_PASS)
    ids_sent = sum(chunk.length for chunk in prompt.chunks)
    if prompt.images and (sample.end.input_tokens or 0) <= ids_sent:
        return RouteVerdict(problem="the engine ignores them")
    return RouteVerdict()
