"""What every request handler shares."""

from dataclasses import dataclass

from seekgate.models.registry import ModelRegistry
from seekgate.store import Store
from seekgate.telemetry.readers import Telemetry
from seekgate_rewriters import Cache


@dataclass(frozen=True)
class Services:
    """The parts of the proxy that outlive a request."""

    models: ModelRegistry
    cache: Cache
    telemetry: Telemetry
    store: Store | None
