"""The core of seekgate: requests in, token ids out; model text in, replies out. Synchronous, with no sockets.

body ─ Api.read ─► Request ─ make_plan ─► Plan ─ PromptEncoder.encode ─► token ids
reply ◄─ Api.writer ◄─ events ◄─ Segment.feed ◄─ text, for each of Generation.segments()
"""

from seekgate_rewriters.apis import APIS
from seekgate_rewriters.apis.shared.base import Api, Reply, Writer
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.errors import BadRequestError, ContextOverflowError, EngineError, RequestError, SetupError
from seekgate_rewriters.families.checkpoint import Checkpoint
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.families.profile import Profile
from seekgate_rewriters.families.profiles import PROFILES
from seekgate_rewriters.generation.generation import Generation
from seekgate_rewriters.generation.segment import Segment
from seekgate_rewriters.prompt.encode import EncodedPrompt, PromptEncoder
from seekgate_rewriters.prompt.plan import Plan, make_plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.accumulator import ResponseAccumulator
from seekgate_rewriters.types.conversation import Message, Tool, ToolCall
from seekgate_rewriters.types.engine import EngineEnd, EngineOutput, EngineRequest, Prompt
from seekgate_rewriters.types.events import Arguments, CallEnd, CallStart, Event, Finish, Reasoning, Text, Usage
from seekgate_rewriters.types.marker import Marker
from seekgate_rewriters.types.request import Defaults, Request

__all__ = [
    "APIS",
    "DIALECTS",
    "PROFILES",
    "Api",
    "Arguments",
    "BadRequestError",
    "Cache",
    "CallEnd",
    "CallStart",
    "Checkpoint",
    "ContextOverflowError",
    "Defaults",
    "EncodedPrompt",
    "EngineEnd",
    "EngineError",
    "EngineOutput",
    "EngineRequest",
    "Event",
    "Finish",
    "Generation",
    "Marker",
    "Message",
    "OutputDialect",
    "Plan",
    "Profile",
    "Prompt",
    "PromptEncoder",
    "Reasoning",
    "Reply",
    "Request",
    "RequestError",
    "ResponseAccumulator",
    "Segment",
    "SetupError",
    "Text",
    "Tokenizer",
    "Tool",
    "ToolCall",
    "Usage",
    "Writer",
    "make_plan",
]
