"""Every setting, with its default."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, model_validator

from seekgate.engines.client import EngineAddress
from seekgate.engines.kinds import KINDS
from seekgate.settings.keys import read_keys
from seekgate.settings.values import (
    Count,
    EngineRoot,
    File,
    Key,
    Listed,
    Name,
    Origin,
    Port,
    ReasoningEffort,
    Seconds,
    StoreAddress,
    one_of,
)
from seekgate_rewriters import Defaults
from seekgate_rewriters.families.profiles import OUTPUT_GRAMMARS, PROFILE_NAMES


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True, defer_build=True)


class RequestDefaults(_Section):
    """A model's answers to what a request leaves open."""

    thinking: bool | None = None
    messages_thinking: Literal["off", "model"] = "off"
    reasoning_effort: ReasoningEffort | None = None
    thinking_budget: Annotated[int, Field(ge=0)] | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None

    def for_rewriters(self) -> Defaults:
        return Defaults(**self.model_dump(exclude_none=True))


class ModelSettings(_Section):
    """One served model: its names, its engine and its checkpoint."""

    name: Name | None = None
    aliases: Listed[Name] = []
    backend: EngineRoot | None = None
    backend_key: Key | None = None
    backend_key_file: File | None = None
    backend_ca: File | None = None
    backend_model: Name | None = None
    engine: Annotated[str, one_of(*KINDS)] | None = None
    engine_route: Literal["auto", "completions"] = "auto"
    profile: Annotated[str, one_of(*PROFILE_NAMES)] | None = None
    tokenizer: Name | None = None
    revision: Name | None = None
    context_length: Annotated[int, Field(ge=2)] | None = None
    output_grammar: Annotated[str, one_of(*OUTPUT_GRAMMARS)] = "auto"
    defaults: RequestDefaults = RequestDefaults()

    @model_validator(mode="after")
    def _load_backend_key(self) -> Self:
        if self.backend_key_file is None:
            return self
        if self.backend_key:
            raise ValueError("set backend_key or backend_key_file, not both")
        keys = read_keys(self.backend_key_file, "backend_key_file")
        if len(keys) != 1:
            raise ValueError(f"backend_key_file: {self.backend_key_file} must hold one key, but holds {len(keys)}")
        self.backend_key = keys[0]
        return self

    @property
    def names(self) -> list[str]:
        """The names that the settings give it."""
        return [self.name, *self.aliases] if self.name else self.aliases

    def engine_address(self) -> EngineAddress:
        assert self.backend, "a model without one is refused when the settings are read"
        return EngineAddress(
            url=self.backend,
            key=self.backend_key.get_secret_value() if self.backend_key else None,
            ca_file=self.backend_ca,
            kind=self.engine,
            model=self.backend_model,
            preferred_model=self.name,
        )


class ClientSettings(_Section):
    """A named caller: its keys, and its limits."""

    name: Annotated[Name, Field(max_length=128)]
    keys: Listed[Key] = []
    keys_file: File | None = None
    models: Annotated[Listed[Name], Field(min_length=1)] | None = None
    max_requests: Count | None = None
    max_tokens: Count | None = None
    priority: Annotated[int, Field(gt=-(2**31), lt=2**31)] | None = None

    @model_validator(mode="after")
    def _load_keys(self) -> Self:
        if not self.keys and not self.keys_file:
            raise ValueError(f"the client {self.name!r} needs keys or a keys_file")
        self.keys = [*self.keys, *read_keys(self.keys_file, "keys_file")]
        return self


class Settings(ModelSettings):
    """All the settings. A model's own describe the one model, or what the entries of `models` have in common."""

    host: Name = "127.0.0.1"
    port: Port = 8080
    metrics_port: Port | None = None
    inspector_host: Name = "127.0.0.1"
    inspector_port: Port | None = None
    client_keys: Listed[Key] = []
    client_keys_file: File | None = None
    clients: list[ClientSettings] = []
    cors_origins: Listed[Origin] = []
    # The URL may hold a password.
    store: Annotated[StoreAddress, Field(repr=False)] = "memory"
    store_mib: Count = 64
    store_ttl: Count = 86400
    readiness: Literal["engine", "process"] = "engine"
    drain_timeout: Annotated[float, Field(ge=0)] = 600
    max_requests: Count = 2048
    max_body_mib: Count = 64
    requests_mib: Count = 640
    cache_mib: Annotated[int, Field(ge=0)] = 256
    log_level: Annotated[str, one_of("debug", "info", "warning", "error")] = "info"
    keep_alive_interval: Seconds = 10
    first_token_timeout: Seconds = 900
    idle_timeout: Seconds = 300
    reasoning_field: Literal["reasoning_content", "reasoning"] = "reasoning_content"
    default_model: Name | None = None
    models: list[ModelSettings] = []

    @property
    def has_clients(self) -> bool:
        """Whether callers need a key of the proxy's own. A key file counts even if all its keys have been revoked."""
        return bool(self.clients or self.client_keys or self.client_keys_file)

    @property
    def all_client_keys(self) -> list[SecretStr]:
        return [*self.client_keys, *(key for client in self.clients for key in client.keys)]

    @property
    def files(self) -> list[Path]:
        """The files of keys and certificates that the settings name."""
        files = [
            self.client_keys_file,
            *(client.keys_file for client in self.clients),
            *(model.backend_key_file for model in self.models),
            *(model.backend_ca for model in self.models),
        ]
        return [file for file in files if file]

    @model_validator(mode="after")
    def _settle_models(self) -> Self:
        if self.models and (self.backend or self.name or self.aliases):
            raise ValueError("with a list of models, backend, name and aliases belong inside each entry")
        self.models = [self._inherit(model) for model in self.models or [ModelSettings()]]
        for index, model in enumerate(self.models):
            if len(self.models) > 1 and not model.name:
                raise ValueError(f"models[{index}] needs a name")
        _refuse_repeats("model", self.model_names)
        if self.default_model:
            self._require_model("default_model", self.default_model)
        return self

    @model_validator(mode="after")
    def _settle_clients(self) -> Self:
        self.client_keys = [*self.client_keys, *read_keys(self.client_keys_file, "client_keys_file")]
        _refuse_repeats("client", [client.name for client in self.clients])
        holders = dict.fromkeys(self.client_keys, "client_keys")
        for index, client in enumerate(self.clients):
            place = f"clients[{index}]"
            for key in client.keys:
                if holders.setdefault(key, place) != place:
                    raise ValueError(f"{place} ({client.name}) has a key that {holders[key]} has too")
            for name in client.models or ():
                self._require_model(f"{place}.models:", name)
        return self

    @property
    def model_names(self) -> list[str]:
        return [name for model in self.models for name in model.names]

    def _require_model(self, setting: str, name: str) -> None:
        if not self.model_names:
            raise ValueError(f"{setting} {name!r} is no model's name; give the model a name")
        if name not in self.model_names:
            raise ValueError(f"{setting} {name!r} is not one of: {', '.join(self.model_names)}")

    def _inherit(self, model: ModelSettings) -> ModelSettings:
        inherited = ModelSettings.model_fields.keys() - model.model_fields_set
        if model.backend_key:
            inherited -= {"backend_key", "backend_key_file"}
        shared = {name: getattr(self, name) for name in inherited}
        defaults = self.defaults.model_copy(update=model.defaults.model_dump(exclude_unset=True))
        return model.model_copy(update=shared | {"defaults": defaults})


def _refuse_repeats(kind: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {kind} name {name!r} is used twice")
