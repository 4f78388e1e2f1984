"""Every setting, with its default."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode
from yarl import URL

from seekgate.engines.client import EngineAddress
from seekgate.engines.kinds import KINDS
from seekgate.settings.validation import check_output_grammar, choose
from seekgate_rewriters import Defaults
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.families.profiles import PROFILE_NAMES
from seekgate_rewriters.types.conversation import Effort


def _one_of(*choices: str) -> AfterValidator:
    return AfterValidator(lambda value: choose(choices, value))


def _engine_root(value: str) -> str:
    url = URL(value if "://" in value else f"http://{value}")
    if url.scheme not in ("http", "https") or not url.host or url.query_string or url.fragment:
        raise ValueError("expected a URL such as http://127.0.0.1:8000")
    if url.user or url.password:
        raise ValueError("the URL holds credentials; use backend_key instead")
    return str(url).rstrip("/").removesuffix("/v1")


def _store_address(address: str) -> str:
    if address not in ("memory", "none") and not address.startswith(("redis://", "rediss://")):
        raise ValueError("expected memory, none, or a redis:// or rediss:// URL")
    return address


def _effort_in_range(effort: Effort) -> Effort:
    if isinstance(effort, int) and not 1 <= effort <= 100:
        raise ValueError("a number must be from 1 to 100")
    return effort


def _header_safe(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("a key must be one line of ASCII text")
    return SecretStr(text)


def _listed(value: Any) -> Any:
    """A list may also be written as JSON or with commas, as in a variable."""
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        return json.loads(value)
    return [item.strip() for item in value.split(",")]


def _read_keys(file: Path | None, setting: str) -> list[SecretStr]:
    if file is None:
        return []
    try:
        keys = [_header_safe(SecretStr(line)) for line in file.read_text("utf-8-sig").splitlines() if line.strip()]
    except (OSError, ValueError):
        raise ValueError(f"{setting}: {file} must be a readable ASCII or UTF-8 file with one key a line") from None
    if not keys:
        raise ValueError(f"{setting}: {file} holds no key")
    return keys


Key = Annotated[SecretStr, AfterValidator(_header_safe)]
Name = Annotated[str, Field(min_length=1)]
File = Annotated[FilePath, BeforeValidator(lambda path: Path(str(path)).expanduser())]
Port = Annotated[int, Field(ge=0, le=65535)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, hide_input_in_errors=True)


class RequestDefaults(Strict):
    thinking: bool | None = None
    reasoning_effort: Annotated[Effort, AfterValidator(_effort_in_range)] | None = None
    thinking_budget: Annotated[int, Field(ge=0)] | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    messages_thinking: Literal["off", "model"] = "off"

    def for_rewriters(self) -> Defaults:
        return Defaults(**self.model_dump(exclude_none=True))


class ModelSettings(Strict):
    name: Name | None = None
    aliases: Annotated[list[Name], NoDecode, BeforeValidator(_listed)] = []
    backend: Annotated[str, AfterValidator(_engine_root)] | None = None
    backend_key: Key | None = None
    backend_key_file: File | None = None
    backend_ca: File | None = None
    backend_model: Name | None = None
    engine: Annotated[str, _one_of(*KINDS)] | None = None
    profile: Annotated[str, _one_of(*PROFILE_NAMES)] | None = None
    tokenizer: Name | None = None
    revision: Name | None = None
    engine_route: Literal["auto", "completions"] = "auto"
    context_length: Annotated[int, Field(ge=2)] | None = None
    output_grammar: Annotated[str, _one_of("auto", *DIALECTS)] = "auto"
    defaults: RequestDefaults = RequestDefaults()

    @model_validator(mode="after")
    def _load_backend_key(self) -> Self:
        if self.backend_key and self.backend_key_file:
            raise ValueError("set backend_key or backend_key_file, not both")
        if keys := _read_keys(self.backend_key_file, "backend_key_file"):
            if len(keys) > 1:
                raise ValueError("backend_key_file holds more than one line")
            self.backend_key, self.backend_key_file = keys[0], None
        return self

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


class ClientSettings(Strict):
    """A named caller: its keys and its limits."""

    name: Name
    keys: Annotated[list[Key], BeforeValidator(_listed)] = []
    keys_file: File | None = None
    models: Annotated[list[Name], BeforeValidator(_listed)] | None = None
    max_requests: Count | None = None
    max_tokens: Count | None = None
    priority: int | None = None


class Settings(ModelSettings):
    """The model's own settings describe the one model, or what the entries of `models` have in common."""

    host: Name = "127.0.0.1"
    port: Port = 8080
    metrics_port: Port | None = None
    client_keys: Annotated[list[Key], NoDecode, BeforeValidator(_listed)] = []
    client_keys_file: File | None = None
    clients: list[ClientSettings] = []
    cors_origins: Annotated[list[Name], NoDecode, BeforeValidator(_listed)] = []
    inspector_host: Name = "127.0.0.1"
    inspector_port: Port | None = None
    store: Annotated[str, AfterValidator(_store_address), Field(repr=False)] = "memory"
    store_mib: Count = 256
    store_ttl: Count = 86400
    readiness: Literal["engine", "process"] = "engine"
    drain_timeout: Annotated[float, Field(ge=0)] = 600
    max_requests: Count = 2048
    max_body_mib: Count = 64
    cache_mib: Annotated[int, Field(ge=0)] = 256
    log_level: Annotated[str, _one_of("debug", "info", "warning", "error")] = "info"
    keep_alive_interval: Seconds = 10
    first_token_timeout: Seconds = 900
    idle_timeout: Seconds = 300
    reasoning_field: Literal["reasoning_content", "reasoning"] = "reasoning_content"
    default_model: Name | None = None
    models: list[ModelSettings] = []

    @model_validator(mode="after")
    def _settle_models(self) -> Self:
        if self.models and (self.backend or self.name or self.aliases):
            raise ValueError("with a list of models, backend, name and aliases belong inside each entry")
        self.models = [self._inherit(model) for model in self.models or [ModelSettings()]]
        names = [name for model in self.models for name in (model.name, *model.aliases) if name]
        for at, model in enumerate(self.models):
            if not model.backend:
                place = f"models[{at}].backend" if len(self.models) > 1 else "--backend URL"
                raise ValueError(f"the engine's address is missing; set {place}")
            if len(self.models) > 1 and not model.name:
                raise ValueError(f"models[{at}] needs a name")
            check_output_grammar(model.output_grammar, model.profile)
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"the model name {min(repeated)!r} is used twice")
        if self.default_model and self.default_model not in names:
            raise ValueError(f"default_model {self.default_model!r} is not one of: {', '.join(names)}")
        self.client_keys = [*self.client_keys, *_read_keys(self.client_keys_file, "client_keys_file")]
        return self

    def _inherit(self, model: ModelSettings) -> ModelSettings:
        shared = {key: getattr(self, key) for key in ModelSettings.model_fields.keys() - model.model_fields_set}
        defaults = self.defaults.model_copy(update=model.defaults.model_dump(exclude_unset=True))
        return model.model_copy(update=shared | {"defaults": defaults})
