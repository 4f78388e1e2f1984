"""The served models: which one a request means, the watch on each, and their change at a reload."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from seekgate.models.served import Health, ServedModel
from seekgate.process import release_start_up_memory
from seekgate.settings.schema import ModelSettings, Settings
from seekgate.telemetry.logs import log
from seekgate.telemetry.metrics import Metrics
from seekgate_rewriters.errors import NotFoundError, SetupError


class ModelRegistry:
    """All the models of the settings. Run `watch`, and call `tick` once a second."""

    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self.all: list[ServedModel] = []
        self._metrics = metrics
        self._by_name: dict[str, ServedModel] = {}
        self._default: ServedModel | None = None
        self._exported: set[str] = set()
        # Requests in flight may still use a model that is no longer served, and a reload checks one that is not yet.
        self._unlisted: set[ServedModel] = set()
        self._changed = asyncio.Event()
        self._may_stop_the_process = len(settings.models) == 1
        self._install([ServedModel(model, settings) for model in settings.models], settings.default_model)

    def route(self, name: str, may_see: Callable[[ModelSettings], bool]) -> ServedModel:
        """`may_see` picks the models that an error may name."""
        if model := self._by_name.get(name):
            return model
        for model in self.all:
            if name in model.adapters:
                return self._route_adapter(name)
        if self._default is None:
            names = ", ".join(name for name, model in self._by_name.items() if may_see(model.settings))
            raise NotFoundError(f"there is no model {name[:100]!r}; choose from: {names}", "model")
        return self._default

    def tick(self) -> None:
        for model in (*self.all, *self._unlisted):
            model.backend.pool.tick()

    async def watch(self) -> NoReturn:
        """Runs for ever, unless there is only one model and its settings prove wrong from the start."""
        watches: dict[ServedModel, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                for model in watches.keys() - self.all:
                    watches.pop(model).cancel()
                for model in self.all:
                    if model not in watches:
                        watches[model] = group.create_task(self._watch(model))
                await self._changed.wait()
                self._changed.clear()

    async def replace(self, settings: Settings) -> list[ServedModel]:
        """Serves the models of `settings`, and returns the others, to `close` when their requests have ended.

        A model whose settings are unchanged is kept. The old ones go on serving while the new ones are loaded.
        """
        models = [self._kept(model) or ServedModel(model, settings) for model in settings.models]
        added = [model for model in models if model not in self.all]
        for model in models:
            model.backend.reload_ca()
        self._unlisted.update(added)
        await asyncio.gather(*(model.check() for model in added))
        for model in added:
            if model.health is Health.MISCONFIGURED:
                self.close(added)
                raise SetupError(f"the model {model.name!r}: {model.problem}")
        removed = [model for model in self.all if model not in models]
        self._unlisted.difference_update(added)
        self._unlisted.update(removed)
        self._may_stop_the_process = False
        self._install(models, settings.default_model)
        for model in added:
            self._report(model)
        return removed

    def close(self, models: list[ServedModel]) -> None:
        for model in models:
            model.backend.pool.close()
            self._unlisted.discard(model)

    def _kept(self, settings: ModelSettings) -> ServedModel | None:
        return next((model for model in self.all if dict(model.settings) == dict(settings)), None)

    def _route_adapter(self, name: str) -> ServedModel:
        """Any other model would give an answer that only looks like the adapter's."""
        for model in self.all:
            if model.loaded and model.loaded.engine.card.model == name:
                return model
        fix = f"add a model to the settings with backend_model: {name}"
        raise NotFoundError(f"the engine has the adapter {name!r}, but the proxy does not serve it; {fix}", "model")

    def _install(self, models: list[ServedModel], default: str | None) -> None:
        self.all = models
        self._by_name = {name: model for model in models for name in model.names}
        self._default = models[0] if len(models) == 1 else self._by_name.get(default or "")
        self._export_health()
        self._changed.set()

    async def _watch(self, model: ServedModel) -> None:
        while True:
            await model.wait_for_next_check()
            problem = model.problem
            loaded = model.loaded
            had_served = model.has_served
            await model.check()
            if model.health is Health.MISCONFIGURED and self._may_stop_the_process and not had_served:
                raise SetupError(model.problem)
            if model.has_served and not had_served:
                release_start_up_memory()
            if model.problem != problem or model.loaded is not loaded:
                self._report(model)

    def _report(self, model: ServedModel) -> None:
        if model.problem:
            log("warning", "engine not ready", model=model.name, backend=model.backend.url, reason=model.problem)
        elif model.loaded:
            # A model with no name of its own has now taken its engine's.
            self._export_health()
            self._metrics.start_series(model.loaded.engine.kind.name, model.name)

    def _export_health(self) -> None:
        names = {model.name for model in self.all}
        for name in self._exported - names:
            self._metrics.engine_up.remove(name)
        self._exported = names
        for model in self.all:
            self._metrics.engine_up.labels(model.name).set_function(_health_reader(model))


def _health_reader(model: ServedModel) -> Callable[[], float]:
    return lambda: model.is_up
