"""One engine's address, and what it says about itself."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from seekgate.engines.kinds import KINDS, EngineKind
from seekgate.transport.pool import Pool, ResponseHandler
from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import EngineError, SetupError, UnavailableError

_MAX_ANSWER = 16 << 20


class _Meta(msgspec.Struct, frozen=True):
    n_ctx: int | None = None


class _Listed(msgspec.Struct):
    id: str
    owned_by: str | None = None
    root: str | None = None
    parent: str | None = None
    max_model_len: int | None = None
    meta: _Meta | None = None


@dataclass(frozen=True)
class ModelCard:
    kind: EngineKind
    model: str
    root: str | None
    context_length: int | None


@dataclass(frozen=True, kw_only=True)
class EngineAddress:
    """Where an engine is, and which of its models to use."""

    url: str
    key: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    kind: str | None = None
    model: str | None = None
    preferred_model: str | None = None
    """Used if the engine lists it and `model` is not set."""


class _Buffered(ResponseHandler):
    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self.body = bytearray()

    def receive(self, data: bytes) -> None:
        self.body += data
        if len(self.body) > _MAX_ANSWER:
            raise EngineError("the engine's answer is too long")


class EngineClient:
    def __init__(self, address: EngineAddress) -> None:
        self.url = address.url
        self._address = address
        try:
            tls = ssl.create_default_context(cafile=address.ca_file) if self.url.startswith("https") else None
        except OSError as error:
            raise SetupError(f"backend_ca: {address.ca_file} holds no PEM certificate ({error})") from None
        self.pool = Pool(self.url, address.key, tls)

    async def request_json(self, path: str, body: Any = None, timeout: float = 10) -> tuple[int, dict[str, Any]]:
        """The status and the JSON object, which is empty if the answer is anything else."""
        call = _Buffered(timeout)
        await self.pool.send(call, path, [] if body is None else [msgspec.json.encode(body)])
        if call.status in (401, 403):
            raise SetupError(
                f"{self.url} refuses the proxy; set backend_key (SEEKGATE_BACKEND_KEY) to the engine's key"
            )
        return call.status, jsontext.read_object(call.body.decode(errors="replace")) or {}

    async def card(self) -> ModelCard:
        status, answer = await self.request_json("/v1/models")
        try:
            listed = msgspec.convert(answer.get("data"), list[_Listed])
        except msgspec.ValidationError:
            listed = []
        if not listed:
            raise UnavailableError(f"the engine lists no model (GET /v1/models: status {status})")
        entry = self._choose(listed)
        kind = KINDS.get(self._address.kind or "") or next(
            (kind for kind in KINDS.values() if kind.owned_by == entry.owned_by), None
        )
        if kind is None:
            raise SetupError(f"cannot tell which engine {self.url} is; pass --engine with one of: {', '.join(KINDS)}")
        return ModelCard(kind, entry.id, entry.root, entry.max_model_len or (entry.meta or _Meta()).n_ctx)

    def _choose(self, listed: list[_Listed]) -> _Listed:
        wanted = self._address.model
        for entry in listed:
            if entry.id == (wanted or self._address.preferred_model):
                return entry
        # An adapter has a parent, and further names for one model share its root.
        bases = [entry for entry in listed if not entry.parent]
        if wanted or len({entry.root or entry.id for entry in bases}) != 1:
            names = ", ".join(entry.id for entry in listed)
            raise SetupError(f"pass --backend-model with one of the models that {self.url} serves: {names}")
        return bases[0]
