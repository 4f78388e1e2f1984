"""The served models: which one a request means, and whether its engine is there."""

import asyncio

from seekgate.engines.client import EngineClient
from seekgate.models.discovery import TOKENIZER_FIX, LoadedModel, discover
from seekgate.process import release_start_up_memory
from seekgate.settings.schema import ModelSettings, Settings
from seekgate.telemetry.logs import log
from seekgate.telemetry.metrics import Metrics
from seekgate_rewriters.errors import NotFoundError, RequestError, SetupError, UnavailableError

_POLL_WHILE_UP, _POLL_WHILE_DOWN, _POLL_WHILE_MISCONFIGURED = 2.0, 0.25, 10.0


class ServedModel:
    def __init__(self, settings: ModelSettings, shared: Settings, metrics: Metrics) -> None:
        self.settings = settings
        self.name = settings.name or "default"
        self.backend = EngineClient(settings.engine_address())
        self.loaded: LoadedModel | None = None
        self.is_up = self.was_checked = False
        self._shared, self._metrics = shared, metrics
        self._problem = ""
        self._has_served = False
        self._track_health()

    @property
    def names(self) -> list[str]:
        return [self.name, *self.settings.aliases]

    def require(self) -> LoadedModel:
        """A failed poll does not turn requests away: the engine may be only busy, or back already."""
        if self.loaded is None:
            raise UnavailableError("the model's engine is not ready")
        return self.loaded

    async def watch(self) -> None:
        """Runs for ever, unless this is the only model and its settings prove wrong from the start."""
        while True:
            try:
                await self._check()
                problem, pause = "", _POLL_WHILE_UP
            except RequestError as error:
                problem, pause = error.reason, _POLL_WHILE_DOWN
            except Exception as error:  # a library's failure on one model's files must not end the other models
                problem = str(error) if isinstance(error, SetupError) else f"cannot load the model: {error!r}"
                if len(self._shared.models) == 1 and not self._has_served:
                    raise SetupError(problem) from error
                self.loaded, pause = None, _POLL_WHILE_MISCONFIGURED
            if problem and problem != self._problem:
                log("warning", "engine not ready", model=self.name, backend=self.backend.url, reason=problem)
            self._problem, self.is_up, self.was_checked = problem, not problem, True
            await asyncio.sleep(pause)

    async def _check(self) -> None:
        card = await self.backend.card()
        if self.loaded and self.loaded.engine.card != card:
            self.loaded = None
        if self.is_up and self.loaded:
            return
        # After an outage too, since the engine may have come back with other weights or flags.
        loaded = await discover(self.backend, card, self.settings, self._shared)
        if await loaded.tokenizers_agree() is False:
            raise SetupError(f"the engine's tokenizer gives other ids than the proxy's; {TOKENIZER_FIX}")
        if not self._has_served:
            release_start_up_memory()
        self._metrics.engine_up.remove(self.name)
        self.loaded, self.name, self._has_served = loaded, self.settings.name or card.model, True
        self._track_health()
        self._metrics.start_series(card.kind.name, self.name)
        facts = {
            "profile": loaded.profile.name,
            "profile_from": loaded.profile_source,
            "context": loaded.context_length,
        }
        log("info", "model ready", model=self.name, engine=card.kind.name, **facts)

    def _track_health(self) -> None:
        self._metrics.engine_up.labels(self.name).set_function(lambda: self.is_up)


class ModelRegistry:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.all = [ServedModel(model, settings, metrics) for model in settings.models]
        self._by_name = {name: model for model in self.all for name in model.names}
        self._default = self.all[0] if len(self.all) == 1 else self._by_name.get(settings.default_model or "")

    def route(self, name: str) -> ServedModel:
        model = self._by_name.get(name, self._default)
        if model is None:
            raise NotFoundError(f"there is no model {name[:100]!r}; choose from: {', '.join(self._by_name)}", "model")
        return model
