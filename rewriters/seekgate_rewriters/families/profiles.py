"""The registry of profiles: the prompt formats that are written out here, and `template` for all others."""

from seekgate_rewriters.families.deepseek.detection import detect_revision, find_name_conflict, read_vision
from seekgate_rewriters.families.deepseek.revisions import REVISIONS
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.families.kimi import tiktoken as kimi

__all__ = [
    "OUTPUT_GRAMMARS",
    "PROFILES",
    "PROFILE_NAMES",
    "TEMPLATE",
    "TIKTOKEN_PATTERNS",
    "detect_revision",
    "find_name_conflict",
    "read_vision",
]

TEMPLATE = "template"
PROFILES = {name: revision.profile for name, revision in REVISIONS.items()}
PROFILE_NAMES = (*PROFILES, TEMPLATE)
OUTPUT_GRAMMARS = ("auto", *DIALECTS)
# The pattern that splits text for a tiktoken file, by an added token that only that family has.
TIKTOKEN_PATTERNS = {kimi.SIGN: kimi.PATTERN}
