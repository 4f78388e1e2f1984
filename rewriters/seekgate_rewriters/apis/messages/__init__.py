"""Anthropic Messages."""

from seekgate_rewriters.apis.messages.read import read
from seekgate_rewriters.apis.messages.write import MessagesWriter, error_body
from seekgate_rewriters.apis.shared.base import Api

API = Api(
    name="messages",
    path="/v1/messages",
    read=read,
    writer=MessagesWriter,
    error_body=error_body,
    count_path="/v1/messages/count_tokens",
    own_fields={"response_format": "output_config.format", "reasoning_effort": "output_config.effort"},
)
