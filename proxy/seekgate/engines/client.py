"""One engine's address, and what it says about itself."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from seekgate.engines.kinds import KINDS
from seekgate.engines.kinds.kind import EngineKind
from seekgate.transport.connection import ResponseHandler
from seekgate.transport.pool import Pool
from seekgate_rewriters import jsontext
from seekgate_rewriters.errors import EngineError, SetupError, UnavailableError

# Tells the proxy's own requests from its clients' in the engine's log.
PROBE_HEADERS = b"X-Request-Id: seekgate-probe\r\n"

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


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    """What an engine lists about the model that the proxy uses. A LoRA adapter has its base model's facts."""

    kind: EngineKind
    model: str
    base_model: str
    """The same as `model`, unless that is an adapter."""
    root: str | None = None
    context_length: int | None = None
    adapters: frozenset[str] = field(default=frozenset(), compare=False)
    """Every adapter that the engine lists. They come and go without changing the model."""

    @property
    def adapter(self) -> str | None:
        return None if self.model == self.base_model else self.model

    @property
    def request_name(self) -> str:
        """What selects this model in a request's `model` field."""
        return self.kind.adapter_name.format(base=self.base_model, adapter=self.adapter) if self.adapter else self.model


@dataclass(frozen=True)
class Answer:
    """A whole response of an engine."""

    status: int
    body: bytes

    @property
    def json(self) -> dict[str, Any]:
        """Empty if the body is anything but a JSON object."""
        return jsontext.read_object(self.body.decode(errors="replace")) or {}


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
    """The connections to one engine, and the requests by which the proxy learns about it."""

    def __init__(self, address: EngineAddress) -> None:
        self.url = address.url
        self._address = address
        self.pool = Pool(self.url, address.key, _tls_context(address))

    def reload_ca(self) -> None:
        """New connections trust the authorities that the file holds now."""
        if self._address.ca_file:
            self.pool.tls = _tls_context(self._address)

    async def request(self, path: str, body: Any = None, timeout: float = 10) -> Answer:
        """A POST of `body` as JSON, or else a GET."""
        response = _Buffered(timeout)
        await self.pool.send(response, path, [] if body is None else [msgspec.json.encode(body)], PROBE_HEADERS)
        if response.status in (401, 403):
            raise SetupError(
                f"{self.url} refuses the proxy; set backend_key (SEEKGATE_BACKEND_KEY) to the engine's key"
            )
        return Answer(response.status, bytes(response.body))

    async def card(self) -> ModelCard:
        address = self._address
        answer = await self.request("/v1/models")
        if answer.status == 404 and address.kind:
            # TensorRT-LLM's older disaggregated server has no list, so the settings must say everything.
            name = address.model or address.preferred_model or "default"
            return ModelCard(kind=KINDS[address.kind], model=name, base_model=name)
        try:
            listed = msgspec.convert(answer.json.get("data"), list[_Listed])
        except msgspec.ValidationError:
            listed = []
        if not listed:
            hint = "; if it has no such route, pass --engine" if answer.status == 404 else ""
            raise UnavailableError(f"the engine lists no model (GET /v1/models: status {answer.status}){hint}")
        entry = self._choose(listed)
        base = next((other for other in listed if other.id == entry.parent), entry)
        return ModelCard(
            kind=self._kind(entry),
            model=entry.id,
            base_model=entry.parent or entry.id,
            root=base.root,
            context_length=base.max_model_len or (base.meta or _Meta()).n_ctx,
            adapters=frozenset(other.id for other in listed if other.parent),
        )

    def _kind(self, entry: _Listed) -> EngineKind:
        if self._address.kind:
            return KINDS[self._address.kind]
        for kind in KINDS.values():
            if kind.owned_by == entry.owned_by:
                return kind
        raise SetupError(f"cannot tell which engine {self.url} is; pass --engine with one of: {', '.join(KINDS)}")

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


def _tls_context(address: EngineAddress) -> ssl.SSLContext | None:
    try:
        return ssl.create_default_context(cafile=address.ca_file) if address.url.startswith("https") else None
    except OSError as error:
        raise SetupError(f"backend_ca: {address.ca_file} holds no PEM certificate ({error})") from None
