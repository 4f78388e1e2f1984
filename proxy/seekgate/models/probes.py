"""Short requests that show what an engine really does. They run when a model is loaded, and not at each poll."""

from seekgate.engines.client import EngineClient, ModelCard
from seekgate.engines.completions import Completions
from seekgate.engines.errors import IdsRefusedError, read_failure
from seekgate.engines.routes.completions import COMPLETIONS_PATH
from seekgate.engines.routes.route import EngineRoute, Fields
from seekgate_rewriters.errors import EngineTimeoutError, RequestError, SetupError, UnavailableError
from seekgate_rewriters.families.profiles import Profile
from seekgate_rewriters.prompt.checks import tokenizer_sample
from seekgate_rewriters.types.engine import EngineRequest, Prompt

_BUSY_OR_STARTING = (429, 502, 503, 504)


async def require_token_ids(backend: EngineClient, card: ModelCard, details: Fields, timeout: float) -> None:
    """Some routers list the engine's models and pass its health checks, but take only text as a prompt."""
    body = {"model": card.request_name, "prompt": [0], "max_tokens": 1, "stream": True}
    answer = await backend.request(COMPLETIONS_PATH, body, timeout)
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


async def route_problem(engine: Completions, route: EngineRoute, prompt: Prompt) -> str | None:
    """Why the route cannot take a prompt like this one, or None if it can."""
    try:
        sample = await engine.sample(EngineRequest(prompt, max_tokens=1), route)
    except (UnavailableError, EngineTimeoutError):
        raise  # that says nothing about the route
    except RequestError as error:
        return f"{route.path} answers status {error.engine_status}" if error.engine_status else error.reason
    ids_sent = sum(chunk.length for chunk in prompt.chunks)
    if prompt.images and (sample.end.input_tokens or 0) <= ids_sent:
        return "the engine ignores them"
    return None
