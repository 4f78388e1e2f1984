"""One served model, and whether its engine is there."""

import asyncio
from enum import Enum, auto

from seekgate.engines.client import EngineClient
from seekgate.engines.errors import IdsRefusedError
from seekgate.models.discovery import LoadedModel, discover
from seekgate.settings.schema import ModelSettings, Settings
from seekgate.telemetry.logs import log
from seekgate_rewriters.errors import RequestError, SetupError, UnavailableError


class Health(Enum):
    """What the last check of a model found."""

    UNCHECKED = auto()
    UP = auto()
    DOWN = auto()
    """The engine does not answer."""
    REFUSING = auto()
    """What answers at the engine's address does not take token ids."""
    MISCONFIGURED = auto()
    """The settings, the checkpoint and the engine do not fit together."""


_SECONDS_TO_NEXT_CHECK = {
    Health.UNCHECKED: 0,
    Health.UP: 2,
    Health.DOWN: 0.25,
    Health.REFUSING: 10,
    Health.MISCONFIGURED: 10,
}


class ServedModel:
    """A model of the settings, with what has been found out about it from its engine."""

    def __init__(self, settings: ModelSettings, shared: Settings) -> None:
        self.settings = settings
        self.name = settings.name or "default"
        self.backend = EngineClient(settings.engine_address())
        self.loaded: LoadedModel | None = None
        self.adapters: frozenset[str] = frozenset()
        """The LoRA adapters that its engine listed last."""
        self.health = Health.UNCHECKED
        self.problem = ""
        self.has_served = False
        self._shared = shared

    @property
    def names(self) -> list[str]:
        return [self.name, *self.settings.aliases]

    @property
    def is_up(self) -> bool:
        return self.health is Health.UP

    @property
    def was_checked(self) -> bool:
        return self.health is not Health.UNCHECKED

    def require(self) -> LoadedModel:
        """A failed poll does not turn requests away: the engine may be only busy, or back already."""
        if self.loaded is None:
            raise UnavailableError("the model's engine is not ready")
        return self.loaded

    async def wait_for_next_check(self) -> None:
        await asyncio.sleep(_SECONDS_TO_NEXT_CHECK[self.health])

    async def check(self) -> None:
        try:
            await self._poll()
        except IdsRefusedError as error:
            self._fail(Health.REFUSING, error.reason)
        except RequestError as error:
            self._fail(Health.DOWN, error.reason)
        except SetupError as error:
            self._fail(Health.MISCONFIGURED, str(error))
        except Exception as error:  # a library's failure on one model's files must not end the other models
            self._fail(Health.MISCONFIGURED, f"cannot load the model: {error!r}")
        else:
            self.health = Health.UP
            self.problem = ""

    def _fail(self, health: Health, problem: str) -> None:
        self.health = health
        self.problem = problem
        if health is not Health.DOWN:
            self.loaded = None

    async def _poll(self) -> None:
        card = await self.backend.card()
        self.adapters = card.adapters
        if self.loaded and self.loaded.engine.card != card:
            self.loaded = None
        if self.is_up and self.loaded:
            return
        # After an outage too, since the engine may have come back with other weights or flags.
        loaded = await discover(self.backend, card, self.settings, self._shared)
        self.loaded = loaded
        self.name = self.settings.name or card.model
        self.has_served = True
        log(
            "info",
            "model ready",
            model=self.name,
            engine=card.kind.name,
            profile=loaded.profile.name,
            profile_from=loaded.profile_source,
            context=loaded.context_length,
        )
