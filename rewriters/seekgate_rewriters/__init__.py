"""The core of seekgate: requests in, token ids out; model text in, replies out. Synchronous, with no sockets.

body ─ Api.read ─► Request ─ make_plan ─► Plan ─ Draft.encode ─► token ids
reply ◄─ Api.writer ◄─ events ◄─ Leg.feed ◄─ text, for each of Generation.legs()
"""

from seekgate_rewriters.apis import APIS
from seekgate_rewriters.cache import Cache
from seekgate_rewriters.checkpoint import Checkpoint
from seekgate_rewriters.generation import Generation
from seekgate_rewriters.plan import make_plan
from seekgate_rewriters.profiles import PROFILES
from seekgate_rewriters.prompt import Draft, Prompter
from seekgate_rewriters.request import Defaults
from seekgate_rewriters.transcript import Transcript
from seekgate_rewriters.vocabulary import Vocabulary

__all__ = [
    "APIS",
    "PROFILES",
    "Cache",
    "Checkpoint",
    "Defaults",
    "Draft",
    "Generation",
    "Prompter",
    "Transcript",
    "Vocabulary",
    "make_plan",
]
