"""What has to be known about an engine. The defaults are vLLM's ways."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from seekgate.engines.routes.route import EngineRoute, Fields
from seekgate_rewriters.errors import BadRequestError

NO_CACHE_SALT = {"cache_salt": "this engine shares its prefix cache between all requests, whatever the salt"}
# These values switch their option off, so they are never refused.
_OFF = {"min_tokens": 0, "min_p": 0}


@dataclass(frozen=True, kw_only=True)
class OptionRules:
    """How one running engine takes sampling and scheduling options, which arrive under vLLM's names."""

    defaults: Fields = field(default_factory=dict)
    """The fields that keep the engine's own defaults from applying."""
    renamed: Mapping[str, Callable[[Any], Fields]] = field(default_factory=dict)
    """The options that it takes under another name or on another scale."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """The options that it would ignore or fail on, each with the reason."""

    def spell(self, name: str, value: Any) -> Fields:
        if name in self.refused and value != _OFF.get(name):
            raise BadRequestError(self.refused[name], name)
        return self.renamed[name](value) if name in self.renamed else {name: value}

    def translate(self, options: Fields) -> Fields:
        fields = dict(self.defaults)
        for name, value in options.items():
            fields |= self.spell(name, value)
        if fields.get("top_p") == 0:
            fields |= {"top_p": 1.0, "temperature": 0.0}  # the same in effect, and engines refuse a top_p of 0
        return fields


@dataclass(frozen=True, kw_only=True)
class OwnRoute:
    """A route that only one engine has. It is used only after a probe has passed."""

    route: EngineRoute
    used_for: Literal["everything", "images"]
    fix: str
    """How to make the route available."""
    image_fix: str
    """How to make it take images."""


@dataclass(frozen=True, kw_only=True)
class EngineKind:
    """One engine program, and how it differs from the others.

    `details` is what a running engine says about itself at `details_path`.
    """

    name: str
    owned_by: str
    """Its name for itself in /v1/models."""
    details_path: str | None = None
    checkpoint_keys: tuple[str, ...] = ()
    """Where in the details it names its tokenizer or checkpoint."""
    adapter_name: str = "{adapter}"
    """The `model` that selects a LoRA adapter of the model `{base}`."""

    completions: EngineRoute
    own_route: OwnRoute | None = None
    option_rules: Callable[[Fields], OptionRules] = lambda details: OptionRules()
    context_margin: int = 0
    may_ignore_constraints: bool = False
    may_send_no_event: bool = False
    """A stream with nothing but the end mark is an empty answer, and no fault."""
    has_tcp_nodelay: bool = True
    """It sends each token at once, whether or not the one before has been acknowledged."""

    overflow: str
    """A pattern in the message or code of its error for a prompt that is too long."""
    image_refusal: str | None = None
    """A pattern in the message of its error for an image that it cannot take."""
    image_limit: str | None = None
    """A pattern in the message of its error for too many images, whose group is how many it takes."""
    request_fault: str | None = None
    """For an engine whose statuses do not tell who is at fault: a pattern in the messages that blame the request."""

    tokenize_path: str = "/tokenize"
    tokenize_field: str = "prompt"
    chat_prompt_fields: Fields = field(default_factory=dict)
    """Makes its chat endpoint return the prompt that it rendered."""
    chat_prompt: Callable[[Fields], Any] = lambda answer: None
    """Finds that prompt in the answer, as ids or text."""

    ids_fix: Callable[[Fields], str | None] = lambda details: None
    """If the details explain why it refuses token ids, what to do about it."""
    marker_fix: str = "make the engine keep special tokens in completions"
    constraint_fix: str = "check the engine's structured output settings"
