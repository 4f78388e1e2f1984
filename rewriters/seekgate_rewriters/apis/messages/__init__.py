"""Anthropic Messages."""

from seekgate_rewriters.apis.messages.read import read
from seekgate_rewriters.apis.messages.write import MessagesWriter, describe_error
from seekgate_rewriters.apis.shared.base import Api

API = Api(
    "messages",
    "/v1/messages",
    read,
    MessagesWriter,
    describe_error,
    "/v1/messages/count_tokens",
    own_fields={"response_format": "output_config.format", "reasoning_effort": "output_config.effort"},
)
