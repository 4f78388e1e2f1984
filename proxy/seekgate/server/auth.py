"""Who may call the API, and what each caller may have."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from pydantic import SecretStr

from seekgate.settings.schema import ClientSettings, ModelSettings, Settings
from seekgate_rewriters.errors import ForbiddenError, UnauthorizedError
from seekgate_rewriters.types.request import Defaults, Request

_WRONG_KEY = "the API key is missing or wrong; send it as a Bearer token or in x-api-key"


@dataclass(frozen=True)
class Client:
    """Whoever sent a request, with that caller's limits. None means no limit."""

    name: str
    """Empty for a key that has no name."""
    owner: str
    """What stored entries belong to: the name, or else a digest of the key."""
    models: frozenset[str | None] | None = None
    """The models that it may use, each by its `name` setting."""
    max_requests: int | None = None
    max_tokens: int | None = None
    priority: int | None = None

    def may_use(self, model: ModelSettings) -> bool:
        return self.models is None or model.name in self.models

    def require(self, model: ModelSettings) -> None:
        if self.may_use(model):
            return
        if self.name:
            raise ForbiddenError(f"the client {self.name!r} may not use the model {model.name!r}", "model")
        # It holds another engine's key, which this model's engine would refuse in the same way.
        raise UnauthorizedError(_WRONG_KEY)

    def limit(self, request: Request, defaults: Defaults) -> Request:
        """The request as this client may have it."""
        if not self.name:
            return request
        asked = defaults.max_tokens if request.max_tokens is None else request.max_tokens
        max_tokens = self.limit_tokens(asked)
        priority = self.limit_priority(request.options.get("priority"))
        options = request.options if priority is None else request.options | {"priority": priority}
        if max_tokens is not None and options.get("min_tokens", 0) > max_tokens and max_tokens != asked:
            options = options | {"min_tokens": max_tokens}
        return msgspec.structs.replace(request, max_tokens=max_tokens, options=options)

    def limit_tokens(self, asked: int | None) -> int | None:
        if asked is None or self.max_tokens is None:
            return self.max_tokens if asked is None else asked
        return min(asked, self.max_tokens)

    def limit_priority(self, asked: int | None) -> int | None:
        """Lower numbers go first. A named client can fall behind its own priority, but never get ahead of it."""
        if asked is None:
            return self.priority
        return max(asked, self.priority or 0) if self.name else asked


ANYONE = Client("", "")


class Keys:
    """Finds the client that a request's key belongs to."""

    def __init__(self, settings: Settings) -> None:
        # Keys are looked up by their digests, so the time that it takes tells nothing about them.
        self._clients: dict[str, Client] = {}
        for key in settings.client_keys:
            self._add_unnamed(key, models=None)
        for client in settings.clients:
            named = _named_client(client, settings.models)
            self._clients |= {_digest(key.get_secret_value()): named for key in client.keys}
        if not settings.has_clients:
            self._add_engine_keys(settings.models)
        self.are_required = settings.has_clients or bool(self._clients)

    def authenticate(self, headers: Mapping[str, str]) -> Client:
        if not self.are_required:
            return ANYONE
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        client = self._clients.get(_digest(token)) if scheme.lower() == "bearer" else None
        client = client or self._clients.get(_digest(headers.get("x-api-key", "")))
        if client is None:
            raise UnauthorizedError(_WRONG_KEY)
        return client

    def _add_engine_keys(self, models: list[ModelSettings]) -> None:
        """Adding the proxy must never open a locked engine, and one engine's key does not open another."""
        for key in {model.backend_key for model in models if model.backend_key}:
            self._add_unnamed(key, frozenset(model.name for model in models if model.backend_key in (key, None)))

    def _add_unnamed(self, key: SecretStr, models: frozenset[str | None] | None) -> None:
        digest = _digest(key.get_secret_value())
        self._clients[digest] = Client(name="", owner=f"key:{digest}", models=models)


def _named_client(client: ClientSettings, models: list[ModelSettings]) -> Client:
    allowed = None
    if client.models:
        allowed = frozenset(model.name for model in models if set(model.names) & set(client.models))
    return Client(
        name=client.name,
        owner=f"client:{client.name}",
        models=allowed,
        max_requests=client.max_requests,
        max_tokens=client.max_tokens,
        priority=client.priority,
    )


def _digest(key: str) -> str:
    return hashlib.sha256(key.strip().encode(errors="replace")).hexdigest()
