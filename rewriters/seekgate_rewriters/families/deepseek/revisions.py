"""DeepSeek's checkpoint revisions: how each is prompted, and how it is recognised. A new one is a row here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from seekgate_rewriters.families.deepseek import output
from seekgate_rewriters.families.deepseek.markers import ASSISTANT, DSML, END_THINK, LATEST_REMINDER, SYSTEM, THINK
from seekgate_rewriters.families.deepseek.v3 import V3Renderer
from seekgate_rewriters.families.deepseek.v4 import (
    ABSOLUTE_MAXIMUM,
    BEYOND_MAXIMUM,
    V4Renderer,
    numbered_effort,
    worded_effort,
)
from seekgate_rewriters.families.deepseek.v32 import V32Renderer
from seekgate_rewriters.families.deepseek.vision import read_v4_vision, read_v41_vision
from seekgate_rewriters.families.profile import Profile, Vision
from seekgate_rewriters.families.renderer import Renderer


@dataclass(frozen=True, kw_only=True)
class Revision:
    """A profile, and the signs by which its checkpoints are known. No checkpoint shows the signs of two."""

    profile: Profile
    model_types: tuple[str, ...]
    """The values of `model_type` in its config.json."""
    source_has: tuple[str, ...] = ()
    """Patterns that its encoder has, or its template if it has no encoder."""
    source_lacks: tuple[str, ...] = ()
    needs_encoder: bool = False
    """Its template alone does not tell it from another revision."""
    named: str
    """A pattern for what follows "DeepSeek" in its names. Each `.`, `_` and space is read as `-`."""
    stands_for_type: bool = False
    """The model type is enough when nothing points to another revision."""
    later_tokens: tuple[str, ...] = ()
    """Tokens that only the tokenizers of later revisions have."""
    read_vision: Callable[[dict[str, Any]], Vision | None] | None = None
    """Tells from config.json whether a checkpoint takes images."""


_V41 = V4Renderer(
    late_system="anywhere",
    has_developer_role=False,
    namespace_separator="::",
    dialect=output.V41,
    effort_text=numbered_effort,
    system_marker=(SYSTEM,),
    system_asks=True,
    any_object_section=None,
)
_V41_1017 = replace(_V41, results_end_reasoning=False)
_V4_0731 = V4Renderer(effort_text=worded_effort(high=ABSOLUTE_MAXIMUM, max=BEYOND_MAXIMUM))
_V4_PREVIEW = V4Renderer(effort_text=worded_effort(max=ABSOLUTE_MAXIMUM))
_V32 = V32Renderer()
_V31 = V3Renderer(
    dialect=output.V31,
    header=(ASSISTANT, END_THINK),
    thinking_header=(ASSISTANT, THINK),
    cuts_old_answers="through_first_tag",
    results_separator=None,
)
_R1_0528 = V3Renderer(
    header_ends_user=True,
    opens_thinking_itself=True,
    cuts_old_answers="through_last_tag",
    cuts_answers_around_tools=True,
)
_R1 = V3Renderer(
    thinking_header=(ASSISTANT, THINK, "\n"),
    opens_thinking_itself=True,
    cuts_old_answers="through_last_tag",
    results_separator="",
)
_V3 = V3Renderer(header_ends_user=True)

_THINKING_SWITCH = r"\bthinking\b"

_ROWS = (
    Revision(
        profile=Profile(name="v4.1-1017", renderer=_V41_1017, thinking="on"),
        model_types=("deepseek_v41", "deepseek_v41_text"),
        source_has=("only tool results",),
        named="v4-?1-.*1017",
        read_vision=read_v41_vision,
    ),
    Revision(
        profile=Profile(name="v4.1", renderer=_V41, thinking="on"),
        model_types=("deepseek_v41", "deepseek_v41_text"),
        source_lacks=("only tool results",),
        needs_encoder=True,
        named=r"v4-?1\b(?!.*1017)",
        stands_for_type=True,
        read_vision=read_v41_vision,
    ),
    Revision(
        profile=Profile(name="v4-0731", renderer=_V4_0731, thinking="on"),
        model_types=("deepseek_v4",),
        source_has=("REASONING_EFFORT_PROMPTS",),
        named=r"v4-(?!\d\b).*(0731|0813|vision)",
        later_tokens=(SYSTEM,),
        read_vision=read_v4_vision,
    ),
    Revision(
        profile=Profile(name="v4-preview", renderer=_V4_PREVIEW, thinking="on"),
        model_types=("deepseek_v4",),
        source_has=("REASONING_EFFORT_MAX",),
        source_lacks=("REASONING_EFFORT_PROMPTS",),
        named="v4-(flash|pro|preview)(?!.*(0731|0813|vision))",
        later_tokens=(SYSTEM,),
        read_vision=read_v4_vision,
    ),
    Revision(
        profile=Profile(name="v3.2", renderer=_V32, thinking="off"),
        model_types=("deepseek_v32",),
        source_has=(DSML,),
        named=r"v3-?2\b(?!-exp)",
        stands_for_type=True,
        later_tokens=(LATEST_REMINDER,),
    ),
    Revision(
        profile=Profile(name="v3.1", renderer=_V31, thinking="off"),
        model_types=("deepseek_v3", "deepseek_v32"),
        source_has=(ASSISTANT, _THINKING_SWITCH),
        source_lacks=(DSML,),
        named=r"v3-?(1\b|2-exp)",
        later_tokens=(LATEST_REMINDER,),
    ),
    Revision(
        profile=Profile(name="r1-0528", renderer=_R1_0528, thinking="always"),
        model_types=("deepseek_v3",),
        source_has=(ASSISTANT, END_THINK),
        source_lacks=(_THINKING_SWITCH, ASSISTANT + THINK),
        named="r1-0528",
        later_tokens=(LATEST_REMINDER,),
    ),
    Revision(
        profile=Profile(name="r1", renderer=_R1, thinking="always"),
        model_types=("deepseek_v3",),
        source_has=(ASSISTANT + THINK,),
        source_lacks=(_THINKING_SWITCH,),
        named=r"r1\b(?!-0528)",
        later_tokens=(LATEST_REMINDER,),
    ),
    Revision(
        profile=Profile(name="v3", renderer=_V3, thinking="never"),
        model_types=("deepseek_v3",),
        source_has=(ASSISTANT,),
        source_lacks=(_THINKING_SWITCH, ASSISTANT + THINK, END_THINK),
        named=r"v3\b(?!-\d\b)",
        later_tokens=(LATEST_REMINDER,),
    ),
)
REVISIONS = {revision.profile.name: revision for revision in _ROWS}

# By output grammar, the renderer whose tools section suits a fine-tune that writes that markup.
CALL_FORMATS: dict[str, Renderer] = {"v3": _V3, "v3.1": _V31, "v3.2": _V32, "v4": _V4_0731, "v4.1": _V41}
