"""The wording that all of DeepSeek's formats have in common."""

from collections.abc import Iterable
from dataclasses import dataclass

from seekgate_rewriters.families.deepseek.markers import BOS, FIM_BEGIN, FIM_END, FIM_HOLE
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.types.conversation import OutputSchema, Tool

_SCHEMA_HEADING = "\n\n## Response Format:\n\nYou MUST strictly adhere to the following schema to reply:\n"


@dataclass(frozen=True, eq=False, kw_only=True)
class DeepSeekRenderer(Renderer):
    """The base of every revision's renderer."""

    def schema_section(self, schema: OutputSchema) -> str:
        return _SCHEMA_HEADING + (schema.json or '{"type": "json_object"}')

    def loaded_tools_section(self, tools: Iterable[Tool]) -> str:
        return f"\n\n### Updated Tool Schemas\n\n{self.define_all(tools)}"

    def fill_in_middle(self, prefix: str, suffix: str) -> list[str]:
        return [BOS, FIM_BEGIN, prefix, FIM_HOLE, suffix, FIM_END]
