"""OpenAI Responses."""

from seekgate_rewriters.apis.responses.read import read
from seekgate_rewriters.apis.responses.write import ResponsesWriter
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.apis.shared.openai import describe_error

API = Api(
    "responses",
    "/v1/responses",
    read,
    ResponsesWriter,
    describe_error,
    "/v1/responses/input_tokens",
    lambda tokens: {"object": "response.input_tokens", "input_tokens": tokens},
    own_fields={"messages": "input", "response_format": "text.format", "reasoning_effort": "reasoning.effort"},
)
