"""Works out everything about a model that the settings leave open, from its engine and its checkpoint."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from seekgate.engines.client import EngineClient, ModelCard
from seekgate.engines.completions import Completions
from seekgate.engines.routes.route import Fields, Target
from seekgate.engines.stream import Timeouts
from seekgate.models.loading import load_checkpoint
from seekgate.models.probes import PROBE_SECONDS, probe_route, require_token_ids, tokenizers_agree
from seekgate.settings.schema import ModelSettings, Settings
from seekgate_rewriters import Defaults, Tokenizer
from seekgate_rewriters.errors import SetupError
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.prompt.checks import greeting, image_probe
from seekgate_rewriters.prompt.encode import encode_prompt


@dataclass(frozen=True, kw_only=True)
class LoadedModel:
    """A model that can be served: its checkpoint, and the engine that runs it."""

    engine: Completions
    profile: Profile
    profile_source: str
    tokenizer: Tokenizer
    context_length: int
    defaults: Defaults
    name_conflict: str | None
    """The engine's name for the model points to another tokenizer."""
    route_advice: str | None = None
    """Why the engine's faster route is not in use, and how to get it."""
    image_advice: str | None = None
    """Why a checkpoint with vision gets no images, and what to do about it."""
    routes_are_final: bool = True
    """False while a probe of a route is worth repeating."""

    @property
    def takes_images(self) -> bool:
        return self.engine.image_route is not None


async def discover(backend: EngineClient, card: ModelCard, model: ModelSettings, settings: Settings) -> LoadedModel:
    """Raises `SetupError` for what only an operator can mend, and a `RequestError` while the engine is not ready."""
    timeouts = Timeouts(first_token=settings.first_token_timeout, idle=settings.idle_timeout)
    loaded = await load_model(backend, card, model, timeouts)
    await check_tokenizer(loaded)
    return await choose_routes(loaded, model, PROBE_SECONDS)


async def load_model(backend: EngineClient, card: ModelCard, model: ModelSettings, timeouts: Timeouts) -> LoadedModel:
    details = (await backend.request(card.kind.details_path)).json if card.kind.details_path else {}
    await require_token_ids(backend, card, details)
    # A thread of its own, so that the tokenizer's tables for that thread go when it ends.
    loader = ThreadPoolExecutor(1, "load")
    try:
        return await asyncio.wrap_future(loader.submit(_load, backend, card, details, model, timeouts))
    finally:
        loader.shutdown(wait=False)


async def check_tokenizer(loaded: LoadedModel) -> bool:
    """Raises `SetupError` if the tokenizer is not the engine's. Returns whether the two could be compared."""
    agree = await tokenizers_agree(loaded.engine, loaded.profile)
    if agree is False:
        raise SetupError(
            "the engine's tokenizer gives other ids than the proxy's; "
            "pass --tokenizer with the files of the checkpoint that the engine serves"
        )
    if agree is None and loaded.name_conflict:
        raise SetupError(loaded.name_conflict)
    return agree is not None


async def choose_routes(loaded: LoadedModel, model: ModelSettings, timeout: float) -> LoadedModel:
    """Puts the engine's own route to use, for as much as a probe shows that it can do."""
    engine = loaded.engine
    own = engine.kind.own_route
    if own is None:
        return _without_images(loaded, f"{engine.kind.name} takes none with token ids; use vLLM or SGLang")
    if model.engine_route == "completions":
        return _without_images(loaded, "/v1/completions takes none; set engine_route to auto")
    if own.used_for == "everything":
        verdict = await probe_route(engine, own.route, engine.greeting, timeout)
        loaded = replace(loaded, routes_are_final=verdict.is_final)
        if verdict.problem:
            advice = f"{verdict.problem}; {own.fix}"
            return _without_images(replace(loaded, route_advice=advice), advice)
        engine.route = own.route
    if loaded.profile.vision is not None:
        verdict = await probe_route(engine, own.route, image_probe(loaded.profile, loaded.tokenizer), timeout)
        # It is the same route, so this verdict takes the place of the first.
        loaded = replace(loaded, routes_are_final=verdict.is_final)
        if verdict.problem:
            return _without_images(loaded, f"{verdict.problem}; {own.image_fix}")
        engine.image_route = own.route
    return loaded


def _without_images(loaded: LoadedModel, advice: str) -> LoadedModel:
    if loaded.profile.vision is None:
        return loaded
    return replace(loaded, profile=replace(loaded.profile, vision=None), image_advice=advice)


def _load(
    backend: EngineClient, card: ModelCard, details: Fields, model: ModelSettings, timeouts: Timeouts
) -> LoadedModel:
    reported = (*map(details.get, card.kind.checkpoint_keys), card.root, card.base_model)
    paths = list(dict.fromkeys(path for path in reported if isinstance(path, str) and path.strip("/.")))
    checkpoint = load_checkpoint(model, paths)
    lengths = [length for length in (model.context_length, card.context_length) if length]
    context_length = min(lengths, default=checkpoint.context_length)
    if not context_length:
        raise SetupError("neither the engine nor the checkpoint tells the context length; pass --context-length N")
    profile = checkpoint.profile
    tokenizer = checkpoint.tokenizer
    markers = profile.renderer.output_markers(tokenizer.control_ids)
    target = Target(name=card.request_name, adapter=card.adapter, tokenizer=tokenizer, markers=markers)
    return LoadedModel(
        engine=Completions(backend, card, details, target, timeouts, encode_prompt(tokenizer, greeting(profile))),
        profile=profile,
        profile_source=checkpoint.profile_source,
        tokenizer=tokenizer,
        context_length=context_length - card.kind.context_margin,
        defaults=checkpoint.defaults,
        name_conflict=checkpoint.name_conflict,
    )
