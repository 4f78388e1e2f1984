"""OpenAI Chat Completions."""

from seekgate_rewriters.apis.base import Api
from seekgate_rewriters.apis.chat.read import read
from seekgate_rewriters.apis.chat.write import ChatWriter
from seekgate_rewriters.apis.openai import describe_error

API = Api("chat", "/v1/chat/completions", read, ChatWriter, describe_error)
