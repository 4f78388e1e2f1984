"""The checkpoint revisions. A new one is a row here."""

from dataclasses import dataclass, replace
from typing import Literal

from seekgate_rewriters.families.deepseek import output
from seekgate_rewriters.families.deepseek.markers import ASSISTANT, DSML, END_THINK, SYSTEM, THINK
from seekgate_rewriters.families.deepseek.v3 import V3Renderer
from seekgate_rewriters.families.deepseek.v4 import (
    ABSOLUTE_MAXIMUM,
    BEYOND_MAXIMUM,
    V4Renderer,
    numbered_effort,
    worded_effort,
)
from seekgate_rewriters.families.deepseek.v32 import V32Renderer
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.renderer import Renderer

TEMPLATE = "template"
_NO_MATCH = "(?!)"


@dataclass(frozen=True)
class Profile:
    """How one kind of checkpoint is prompted, and how it is recognised."""

    name: str
    renderer: Renderer
    thinking: Literal["never", "always", "off", "on", "unknown"]
    """Whether the model thinks when nobody says. Never and always cannot be switched."""
    model_types: tuple[str, ...] = ()
    """The values of `model_type` in such a checkpoint's config.json."""
    fingerprint: str = _NO_MATCH
    """A pattern in the checkpoint's encoder or template, which is searched with its path as the first line."""
    named: str = _NO_MATCH
    """A pattern for what follows "DeepSeek" in a name that settles it. Each `.`, `_` and space is read as `-`."""
    stands_for_type: bool = False
    """The model type is enough when nothing points to another row."""

    @property
    def dialect(self) -> OutputDialect:
        return self.renderer.dialect


_V41 = V4Renderer(
    late_system="anywhere",
    has_developer_role=False,
    namespace_separator="::",
    dialect=output.V41,
    describe_effort=numbered_effort,
    system_marker=(SYSTEM,),
    system_asks=True,
    any_object=None,
)
_V41_1017 = replace(_V41, results_end_reasoning=False)
_V4_0731 = V4Renderer(describe_effort=worded_effort(high=ABSOLUTE_MAXIMUM, max=BEYOND_MAXIMUM))
_V4_PREVIEW = V4Renderer(describe_effort=worded_effort(max=ABSOLUTE_MAXIMUM))
_V31 = V3Renderer(
    dialect=output.V31,
    header=(ASSISTANT, END_THINK),
    thinking_header=(ASSISTANT, THINK),
    cuts_thinking=1,
    results_separator=None,
)
_R1 = V3Renderer(
    thinking_header=(ASSISTANT, THINK, "\n"), opens_thinking_itself=True, cuts_thinking=-1, results_separator=""
)
_R1_0528 = V3Renderer(header_ends_user=True, opens_thinking_itself=True, cuts_thinking=-1, cuts_around_tools=True)

_V41_TYPES = "deepseek_v41", "deepseek_v41_text"
_THINKING_SWITCH = rf"(?s)\A(?!.*{DSML})(?=.*{ASSISTANT}).*\bthinking\b"
_ONLY_CUTS_THINKING = rf"(?s)\A(?!.*{ASSISTANT}{THINK})(?=.*{ASSISTANT}).*{END_THINK}"

# Detection takes the first row that fits, so the more particular row comes first.
PROFILES = {
    profile.name: profile
    for profile in (
        Profile("v4.1-1017", _V41_1017, "on", _V41_TYPES, "only tool results", "v4-?1-.*1017"),
        Profile("v4.1", _V41, "on", _V41_TYPES, r"\Aencoding/", r"v4-?1\b", stands_for_type=True),
        Profile("v4-0731", _V4_0731, "on", ("deepseek_v4",), "REASONING_EFFORT_PROMPTS", "v4-.*(0731|0813|vision)"),
        Profile("v4-preview", _V4_PREVIEW, "on", ("deepseek_v4",), "REASONING_EFFORT_MAX", "v4-(flash|pro|preview)"),
        Profile("v3.1", _V31, "off", ("deepseek_v3", "deepseek_v32"), _THINKING_SWITCH, r"v3-?(1\b|2-exp)"),
        Profile("v3.2", V32Renderer(), "off", ("deepseek_v32",), DSML, r"v3-?2\b", stands_for_type=True),
        Profile("r1-0528", _R1_0528, "always", ("deepseek_v3",), _ONLY_CUTS_THINKING, "r1-0528"),
        Profile("r1", _R1, "always", ("deepseek_v3",), ASSISTANT + THINK, r"r1\b"),
        Profile("v3", V3Renderer(header_ends_user=True), "never", ("deepseek_v3",), ASSISTANT, r"v3\b(?!-\d\b)"),
    )
}

PROFILE_NAMES = *PROFILES, TEMPLATE

# The call markups that a model under the template profile may write.
OUTPUT_GRAMMARS = {
    "none": None,
    "v3": PROFILES["v3"].renderer,
    "v3.1": _V31,
    "v3.2": PROFILES["v3.2"].renderer,
    "v4": _V4_0731,
    "v4.1": _V41,
}
