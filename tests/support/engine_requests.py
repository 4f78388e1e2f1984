"""What each engine accepts in a request: the fields, their ranges and defaults, and where null is refused."""

import json
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Penalty = Annotated[float, Field(ge=-2, le=2)]
Temperature = Annotated[float, Field(ge=0)]
TopP = Annotated[float, Field(gt=0, le=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[int, Field(ge=1)]
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]


def openai_schema(response_format):
    match response_format:
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return schema
        case {"type": "json_object"}:
            return {"type": "object"}
    return None


def xgrammar_format(response_format):
    match response_format:
        case {"type": "structural_tag", "format": tag}:
            return {"structural_tag": tag}
        case {"type": "regex" | "ebnf" as notation}:
            return {notation: response_format[notation]}
    return None


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class StreamOptions(BaseModel):
    include_usage: bool | None = False
    continuous_usage_stats: bool | None = False


class CompletionRequest(BaseModel):
    model: str | None = None
    prompt: list[int] | str
    stream: bool = False
    stream_options: StreamOptions | None = None
    stop: list[str] | str | None = None
    logprobs: int | None = None
    logit_bias: dict[str, float] | None = None
    skip_special_tokens: bool = True
    stop_token_ids: list[int] | None = None

    @property
    def wants_early_usage(self):
        return bool(self.stream_options and self.stream_options.continuous_usage_stats)


class VllmRequest(CompletionRequest):
    max_tokens: Positive | None = 16
    stop: Annotated[list[str], Field(max_length=4)] | str | None = None
    temperature: Temperature | None = None
    top_p: TopP | None = None
    top_k: Annotated[int, Field(ge=-1)] | None = None
    min_p: Fraction | None = None
    presence_penalty: Penalty | None = None
    frequency_penalty: Penalty | None = None
    repetition_penalty: Annotated[float, Field(gt=0)] | None = None
    seed: Int64 | None = None
    cache_salt: Annotated[str, Field(min_length=1)] | None = None
    priority: int = 0
    response_format: dict[str, Any] | None = None
    structured_outputs: dict[str, Any] | None = None
    min_tokens: int = 0

    @model_validator(mode="after")
    def _check_minimum(self):
        assert self.min_tokens <= (self.max_tokens or 16), "min_tokens must be less than or equal to max_tokens"
        return self

    def schema_to_enforce(self):
        match self.structured_outputs:
            case {"json": schema}:
                return json.loads(schema) if isinstance(schema, str) else schema
            case {"json_object": True}:
                return {"type": "object"}
        return openai_schema(self.response_format)

    def grammar_to_enforce(self):
        match self.structured_outputs:
            case {"structural_tag": tag}:
                return xgrammar_format(json.loads(tag))
            case {"regex": _} | {"choice": _}:
                return self.structured_outputs
        return xgrammar_format(self.response_format)


class VllmSamplingParams(BaseModel):
    model_config = ConfigDict(extra="allow")

    detokenize: bool = True
    stop: list[str] = []

    @model_validator(mode="after")
    def _check_stop(self):
        assert self.detokenize or not self.stop, "stop strings are only supported when detokenize is True"
        return self


class VllmGenerateRequest(BaseModel):
    model: str | None = None
    token_ids: Annotated[list[int], Field(min_length=1)]
    content_parts: list[dict[str, str]] = []
    sampling_params: VllmSamplingParams
    stream: bool = False
    stream_options: StreamOptions | None = None
    cache_salt: str | None = None
    priority: int | None = None

    def as_completion(self):
        sampling = self.sampling_params.model_dump(exclude={"cache_salt", "priority", "response_format"})
        outer = self.model_dump(exclude={"token_ids", "content_parts", "sampling_params"}, exclude_none=True)
        return sampling | outer | {"prompt": self.token_ids}

    def image_urls(self):
        return [part["url"] for part in self.content_parts if part["type"] == "image_url"]


class SglangJsonSchema(BaseModel):
    name: str
    body: dict[str, Any] = Field(alias="schema")


class SglangResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema", "structural_tag"]
    json_schema: SglangJsonSchema | None = None
    format: dict[str, Any] | None = None


class SglangRequest(CompletionRequest):
    model: str = "default"
    max_tokens: Positive = 16
    temperature: Temperature = 1
    top_p: TopP = 1
    top_k: Positive | Literal[-1] = -1
    min_p: Fraction = 0
    presence_penalty: Penalty = 0
    frequency_penalty: Penalty = 0
    repetition_penalty: Annotated[float, Field(gt=0, le=2)] = 1
    seed: Int64 | None = None
    cache_salt: str | None = None
    priority: int | None = None
    response_format: SglangResponseFormat | None = None
    json_schema: str | None = None
    regex: str | None = None
    ebnf: str | None = None

    def schema_to_enforce(self):
        if self.json_schema:
            return json.loads(self.json_schema)
        return openai_schema(self.response_format and self.response_format.model_dump(by_alias=True))

    def grammar_to_enforce(self):
        own = self.model_dump(include={"regex", "ebnf"}, exclude_none=True)
        return own or xgrammar_format(self.response_format and self.response_format.model_dump())


class SglangSamplingParams(Closed):
    max_new_tokens: int = 128
    min_new_tokens: int | None = None
    stop_token_ids: list[int] | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repetition_penalty: float | None = None
    logit_bias: dict[str, float] | None = None
    ignore_eos: bool | None = None
    sampling_seed: int | None = None
    json_schema: str | None = None
    regex: str | None = None
    ebnf: str | None = None
    structural_tag: str | None = None


class SglangGenerateRequest(BaseModel):
    input_ids: list[int]
    image_data: list[str] = []
    sampling_params: SglangSamplingParams
    stream: bool = False
    return_logprob: bool = False
    top_logprobs_num: int = 0
    lora_path: str | None = None
    cache_salt: str | None = None
    priority: int | None = None

    def as_completion(self):
        renamed = {"max_new_tokens": "max_tokens", "min_new_tokens": "min_tokens", "sampling_seed": "seed"}
        sampling = self.sampling_params.model_dump(exclude_none=True)
        body = {renamed.get(name, name): value for name, value in sampling.items()}
        if "structural_tag" in body:
            body["response_format"] = json.loads(body.pop("structural_tag"))
        if self.return_logprob:
            body["logprobs"] = self.top_logprobs_num
        body |= self.model_dump(include={"stream", "lora_path", "cache_salt", "priority"}, exclude_none=True)
        return body | {"prompt": self.input_ids}

    def image_urls(self):
        return self.image_data


class TensorRtStreamOptions(StreamOptions, Closed):
    pass


class TensorRtResponseFormat(Closed):
    type: Literal["text", "json", "json_schema", "json_object", "regex", "ebnf", "structural_tag"]
    plain_schema: dict[str, Any] | None = Field(None, alias="schema")
    json_schema: dict[str, Any] | None = None
    regex: str | None = None
    ebnf: str | None = None
    format: dict[str, Any] | None = None


class TensorRtRequest(CompletionRequest, Closed):
    model: str
    stream_options: TensorRtStreamOptions | None = None
    max_tokens: Positive | None = None
    n: int = 1
    temperature: Temperature | None = None
    top_p: Fraction | None = None
    top_k: Annotated[int, Field(ge=0)] = 0
    min_p: Fraction = 0
    presence_penalty: float | None = 0
    frequency_penalty: float | None = 0
    repetition_penalty: float = 1
    seed: int | None = None
    priority: Fraction | None = None
    user: str | None = None
    prompt_ignore_length: int = 0
    include_stop_str_in_output: bool = False
    ignore_eos: bool = False
    min_tokens: int = 0
    add_special_tokens: bool = True
    spaces_between_special_tokens: bool = True
    response_format: TensorRtResponseFormat | None = None

    def schema_to_enforce(self):
        match self.response_format:
            case TensorRtResponseFormat(type="json", plain_schema=schema):
                return schema
            case TensorRtResponseFormat(type="json_object"):
                return {"type": "object"}
        # Release 1.2.1 loses the schema of OpenAI's json_schema form.
        return None

    def grammar_to_enforce(self):
        return xgrammar_format(self.response_format and self.response_format.model_dump())


class LlamaCppRequest(CompletionRequest):
    max_tokens: int | None = None
    preserved_tokens: list[str] = []
    json_schema: dict[str, Any] | None = None
    grammar: str | None = None
    timings_per_token: bool = False

    @property
    def wants_early_usage(self):
        return self.timings_per_token

    def schema_to_enforce(self):
        return self.json_schema

    def grammar_to_enforce(self):
        return self.grammar and {"gbnf": self.grammar}


class TokenizeRequest(BaseModel):
    text: str = Field(alias="prompt")
    add_special_tokens: bool = True


class TensorRtTokenizeRequest(Closed):
    model: str | None = None
    text: str = Field(alias="prompt")
    add_special_tokens: ClassVar[bool] = True


class LlamaCppTokenizeRequest(BaseModel):
    text: str = Field("", alias="content")
    add_special_tokens: bool = Field(False, alias="add_special")
