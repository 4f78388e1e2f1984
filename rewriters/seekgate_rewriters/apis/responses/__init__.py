"""OpenAI Responses."""

from seekgate_rewriters.apis.responses.read import read
from seekgate_rewriters.apis.responses.write import ResponsesWriter
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.apis.shared.openai import error_body

API = Api(
    name="responses",
    path="/v1/responses",
    read=read,
    writer=ResponsesWriter,
    error_body=error_body,
    count_path="/v1/responses/input_tokens",
    count_body=lambda tokens: {"object": "response.input_tokens", "input_tokens": tokens},
    own_fields={"messages": "input", "response_format": "text.format", "reasoning_effort": "reasoning.effort"},
)
