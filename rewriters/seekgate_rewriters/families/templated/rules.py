"""What a family's templates need that probing cannot find out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.types.conversation import Conversation
from seekgate_rewriters.types.rewrite import Rewrite

# Gives the conversation that it was given if there is nothing to change. It may ask the renderer for a tool's name.
Change = Callable[[Conversation, Renderer], Conversation]


@dataclass(frozen=True)
class Step:
    """One change to a conversation before its template sees it, and the name under which it is counted."""

    rewrite: Rewrite
    change: Change


@dataclass(frozen=True, kw_only=True)
class TemplateRules:
    """One family's row."""

    efforts: Mapping[str, str] = field(default_factory=dict)
    """The family's name for each effort that a client can ask for. Empty: the template gets the client's word."""
    steps: tuple[Step, ...] = ()
    thinks_without_switch: bool = False
    """The model opens its own reasoning even if its template has no switch for that."""
    reads_any_role: bool = False
    """The model follows a developer message even if its template only prints whatever role it is given."""
    tools_section_from: Renderer | None = None
    """Describes the tools if the template does not list them."""


@dataclass(frozen=True)
class Grammar:
    """One value of the `output_grammar` setting."""

    dialect: OutputDialect
    rules: TemplateRules
