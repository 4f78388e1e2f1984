"""The fields that every API's requests share: their limits, and what they mean."""

from operator import attrgetter
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw

from seekgate_rewriters import jsontext
from seekgate_rewriters.apis.shared.output_formats import NULL, ConstraintFields
from seekgate_rewriters.types.conversation import Effort

MAX_MESSAGES = 100_000
MAX_NAME_LENGTH = 256
MAX_CHOICES = 128

Items = Annotated[list[Raw], Meta(min_length=1, max_length=MAX_MESSAGES)]
TokenCount = Annotated[int, Meta(ge=0, le=2**31)]
TokenLimit = Annotated[int, Meta(ge=1, le=2**31)]
ChoiceCount = Annotated[int, Meta(ge=1, le=MAX_CHOICES)]
ModelName = Annotated[str, Meta(max_length=1024)]
Alternatives = Annotated[int, Meta(ge=0, le=20)]
StopString = Annotated[str, Meta(max_length=1024)]
StopStrings = Annotated[list[StopString], Meta(max_length=64)]
# Anything else could not be told from the markup around it when the model writes it.
ToolName = Annotated[str, Meta(max_length=MAX_NAME_LENGTH, pattern=r'\A[^\s"<>`{]([^\n"<>`{]*[^\s"<>`{])?\Z')]
EffortName = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
AnyEffort = EffortName | Annotated[int, Meta(ge=1, le=100)]
Penalty = Annotated[float, Meta(ge=-2, le=2)]


class TemplateSwitches(msgspec.Struct):
    """Those of a request's `chat_template_kwargs` that the proxy reads itself."""

    thinking: bool | None = None
    enable_thinking: bool | None = None
    reasoning_effort: AnyEffort | None = None


class Thinking(msgspec.Struct):
    type: Literal["enabled", "adaptive", "disabled", "between_tools"]
    budget_tokens: TokenCount | None = None


class EngineOptions(ConstraintFields, kw_only=True):
    """The fields that go to the engine. Every API takes all of them, as the engines' own servers do."""

    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    top_k: Annotated[int, Meta(ge=-1, lt=2**31)] | None = None
    min_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repetition_penalty: Annotated[float, Meta(gt=0, le=2)] | None = None
    logit_bias: Raw = NULL
    seed: Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)] | None = None
    min_tokens: TokenCount | None = None
    ignore_eos: bool | None = None
    cache_salt: Annotated[str, Meta(min_length=1, max_length=256)] | None = None
    priority: Annotated[int, Meta(gt=-(2**31), lt=2**31)] | None = None


_OPTION_NAMES = [name for name in EngineOptions.__struct_fields__ if name not in ConstraintFields.__struct_fields__]
_option_values = attrgetter(*_OPTION_NAMES)
_TokenId = Annotated[str, Meta(pattern=r"\A[0-9]{1,9}\Z")]
_BIASES = msgspec.json.Decoder(dict[_TokenId, Annotated[float, Meta(ge=-100, le=100)]] | None, strict=False)
_VARIABLES = msgspec.json.Decoder(dict[str, Any] | None)
_NO_SWITCHES = TemplateSwitches()


class CommonFields(EngineOptions, kw_only=True):
    """The fields of every API's request. A field that can hold any amount of JSON is `Raw` until it is needed."""

    model: ModelName | None = None
    tools: Raw = NULL
    stream: bool | None = None
    store: bool | None = None
    thinking: Thinking | None = None
    thinking_token_budget: TokenCount | None = None
    enable_thinking: bool | None = None
    chat_template_kwargs: Raw = NULL

    def engine_options(self) -> dict[str, Any]:
        given = zip(_OPTION_NAMES, _option_values(self), strict=True)
        options = {name: value for name, value in given if value is not None}
        biases = options.pop("logit_bias")
        if biases is not NULL and (biases := jsontext.read_field(_BIASES, biases, "logit_bias")) is not None:
            options["logit_bias"] = biases
        return options

    def template_variables(self) -> dict[str, Any]:
        if self.chat_template_kwargs is NULL:
            return {}
        return jsontext.read_field(_VARIABLES, self.chat_template_kwargs, "chat_template_kwargs") or {}

    def thinking_budget(self) -> int | None:
        budget = self.thinking.budget_tokens if self.thinking else None
        return self.thinking_token_budget if budget is None else budget

    def thinks(
        self, template: TemplateSwitches, effort: AnyEffort | None, own_switch: bool | None = None
    ) -> bool | None:
        """The most explicit switch decides. An effort switches thinking on, unless it is `none`."""
        if self.thinking:
            return self.thinking.type in ("enabled", "adaptive")
        for switch in (template.thinking, template.enable_thinking, self.enable_thinking, own_switch):
            if switch is not None:
                return switch
        return None if effort is None else effort != "none"


def template_switches(variables: dict[str, Any]) -> TemplateSwitches:
    if not variables:
        return _NO_SWITCHES
    switches: TemplateSwitches = jsontext.convert(variables, TemplateSwitches, "chat_template_kwargs")
    return switches


def effort_level(effort: AnyEffort | None) -> Effort | None:
    return None if effort == "none" else effort


def stop_strings(stop: str | list[str] | None) -> tuple[str, ...]:
    if not stop:
        return ()
    return (stop,) if isinstance(stop, str) else tuple(filter(None, stop))
