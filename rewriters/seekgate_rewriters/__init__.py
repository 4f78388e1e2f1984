"""The core of seekgate: requests in, token ids out; model text in, replies out. Synchronous, with no sockets.

body ─ Api.read ─► Request ─ make_plan ─► Plan ─ PromptEncoder.encode ─► token ids
reply ◄─ Api.writer ◄─ events ◄─ Segment.feed ◄─ text, for each of Generation.segments()
"""

from seekgate_rewriters.apis import APIS
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.families.checkpoint import Checkpoint
from seekgate_rewriters.families.profiles import PROFILES
from seekgate_rewriters.generation.generation import Generation
from seekgate_rewriters.prompt.encode import EncodedPrompt, PromptEncoder
from seekgate_rewriters.prompt.plan import make_plan
from seekgate_rewriters.prompt.tokenizer import Tokenizer
from seekgate_rewriters.types.accumulator import ResponseAccumulator
from seekgate_rewriters.types.request import Defaults

__all__ = [
    "APIS",
    "PROFILES",
    "Cache",
    "Checkpoint",
    "Defaults",
    "EncodedPrompt",
    "Generation",
    "PromptEncoder",
    "ResponseAccumulator",
    "Tokenizer",
    "make_plan",
]
