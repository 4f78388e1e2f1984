"""OpenAI Chat Completions."""

from seekgate_rewriters.apis.chat.read import read
from seekgate_rewriters.apis.chat.write import ChatWriter
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.apis.shared.openai import describe_error

API = Api("chat", "/v1/chat/completions", read, ChatWriter, describe_error)
