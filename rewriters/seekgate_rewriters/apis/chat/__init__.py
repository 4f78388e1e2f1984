"""OpenAI Chat Completions."""

from seekgate_rewriters.apis.chat.read import read
from seekgate_rewriters.apis.chat.write import ChatWriter
from seekgate_rewriters.apis.shared.base import Api
from seekgate_rewriters.apis.shared.openai import error_body

API = Api(name="chat", path="/v1/chat/completions", read=read, writer=ChatWriter, error_body=error_body)
