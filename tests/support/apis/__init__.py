"""The three APIs as a client sees them: how each spells a request, and what its replies amount to."""

from tests.support.apis.base import PARAMETERS, QUESTION, Reply, read_events
from tests.support.apis.chat import Chat
from tests.support.apis.messages import Messages
from tests.support.apis.responses import Responses

__all__ = ["APIS", "CHAT", "MESSAGES", "PARAMETERS", "QUESTION", "RESPONSES", "Reply", "read_events"]

CHAT = Chat()
MESSAGES = Messages()
RESPONSES = Responses()
APIS = (CHAT, MESSAGES, RESPONSES)
