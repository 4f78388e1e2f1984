"""What each family's chat templates need, under the name of its output grammar, and the way to load a template."""

from functools import cache
from pathlib import Path

from seekgate_rewriters.families.added_tokens import read_added_tokens
from seekgate_rewriters.families.deepseek.revisions import CALL_FORMATS
from seekgate_rewriters.families.dialects import DIALECTS
from seekgate_rewriters.families.glm import template as glm
from seekgate_rewriters.families.gpt_oss import template as gpt_oss
from seekgate_rewriters.families.kimi import template as kimi
from seekgate_rewriters.families.qwen import template as qwen
from seekgate_rewriters.families.renderer import Renderer
from seekgate_rewriters.families.templated.files import TemplateFiles, read_files
from seekgate_rewriters.families.templated.rules import Grammar, TemplateRules
from seekgate_rewriters.types.marker import ControlVocabulary

# A grammar that is not here needs only what probing finds.
_RULES = {
    # The R1 distillations reason unasked, and DeepSeek's templates list no tools.
    "none": TemplateRules(thinks_without_switch=True),
    **{name: TemplateRules(thinks_without_switch=True, tools_section_from=own) for name, own in CALL_FORMATS.items()},
    "qwen3.5": qwen.RULES,
    "glm-4.7": glm.RULES,
    "gpt-oss": gpt_oss.RULES,
    "kimi-k2": kimi.RULES,
}
_GRAMMARS = {name: Grammar(dialect, _RULES.get(name, TemplateRules())) for name, dialect in DIALECTS.items()}


def load_template(tokenizer_file: Path, output_grammar: str, vocabulary: ControlVocabulary) -> Renderer:
    """The renderer for the template beside a tokenizer. `output_grammar` is `auto` or the name of a dialect."""
    tokens_by_id = {token.id: token.content for token in read_added_tokens(tokenizer_file)}
    files = read_files(tokenizer_file.parent, tokens_by_id)
    return _renderer_for(files, output_grammar, vocabulary)


@cache
def _renderer_for(files: TemplateFiles, output_grammar: str, vocabulary: ControlVocabulary) -> Renderer:
    """An engine's restart finds the same renderer, and with it the cached ids."""
    from seekgate_rewriters.families.templated.loading import build_renderer  # no other profile needs Jinja

    return build_renderer(files, vocabulary, _GRAMMARS, output_grammar)
