"""Who may call the API."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass

from seekgate.settings.schema import ModelSettings, Settings
from seekgate_rewriters.errors import UnauthorizedError
from seekgate_rewriters.types.request import Defaults, Request


@dataclass(frozen=True)
class Client:
    """Whoever sent a request."""

    name: str
    """Empty for a key that has no name."""
    owner: str
    """What stored entries belong to: the name, or else a digest of the key."""

    def limit(self, request: Request, defaults: Defaults) -> Request:
        """The request as this client may have it."""
        return request


ANYONE = Client("", "")


class Keys:
    def __init__(self, settings: Settings) -> None:
        # Adding the proxy must never open a locked engine.
        self._are_engine_keys = not settings.client_keys
        keys = settings.client_keys or [model.backend_key for model in settings.models if model.backend_key]
        self._digests = [_digest(key.get_secret_value()) for key in keys]

    def check(self, headers: Mapping[str, str]) -> None:
        if self._digests:
            _require(headers, self._digests)

    def check_for_engine(self, headers: Mapping[str, str], model: ModelSettings) -> None:
        """One engine's key does not open another."""
        if self._are_engine_keys and model.backend_key:
            _require(headers, [_digest(model.backend_key.get_secret_value())])


def _require(headers: Mapping[str, str], digests: list[bytes]) -> None:
    scheme, _, token = headers.get("Authorization", "").partition(" ")
    offered = [_digest(token if scheme.lower() == "bearer" else ""), _digest(headers.get("x-api-key", ""))]
    if not sum(hmac.compare_digest(key, digest) for key in offered for digest in digests):
        raise UnauthorizedError("the API key is missing or wrong; send it as a Bearer token or in x-api-key")


def _digest(key: str) -> bytes:
    """Equal lengths, so that the comparison's time tells nothing."""
    return hashlib.sha256(key.strip().encode(errors="replace")).digest()
