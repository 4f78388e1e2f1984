"""What each engine accepts in a request: the fields, their ranges and defaults, and where null is refused."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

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

    def schema_to_enforce(self):
        return (self.structured_outputs or {}).get("json") or openai_schema(self.response_format)


class SglangJsonSchema(BaseModel):
    name: str
    body: dict[str, Any] = Field(alias="schema")


class SglangResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: SglangJsonSchema | None = None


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

    def schema_to_enforce(self):
        return openai_schema(self.response_format and self.response_format.model_dump(by_alias=True))


class TensorRtStreamOptions(StreamOptions, Closed):
    pass


class TensorRtResponseFormat(Closed):
    type: Literal["text", "json", "json_schema", "json_object", "regex", "ebnf", "structural_tag"]
    plain_schema: dict[str, Any] | None = Field(None, alias="schema")
    json_schema: dict[str, Any] | None = None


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
    stop_token_ids: list[int] | None = None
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


class LlamaCppRequest(CompletionRequest):
    max_tokens: int | None = None
    preserved_tokens: list[str] = []
    json_schema: dict[str, Any] | None = None

    def schema_to_enforce(self):
        return self.json_schema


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
