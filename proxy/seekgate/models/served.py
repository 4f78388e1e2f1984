"""One served model, and whether its engine is there."""

import asyncio
import contextlib
import time
from enum import Enum, auto

from seekgate.engines.client import EngineClient, ModelCard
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
_SECONDS_TO_NEXT_PROBE = 60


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
        self._probed_at = 0.0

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
        if self.loaded is None or not self.is_up:
            # After an outage too, since the engine may have come back with other weights or flags.
            await self._load(card)
        elif not self.loaded.routes_are_final and time.monotonic() - self._probed_at > _SECONDS_TO_NEXT_PROBE:
            # The model goes on as it is if the engine is too busy for this.
            with contextlib.suppress(RequestError):
                self.loaded = await self._discover(card)

    async def _discover(self, card: ModelCard) -> LoadedModel:
        self._probed_at = time.monotonic()
        return await discover(self.backend, card, self.settings, self._shared)

    async def _load(self, card: ModelCard) -> None:
        loaded = await self._discover(card)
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
