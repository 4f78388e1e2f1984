"""Every output dialect, under the name that the `output_grammar` setting gives it."""

from seekgate_rewriters.families.deepseek.output import NO_CALLS, V3, V4, V31, V32, V41
from seekgate_rewriters.families.dialect import OutputDialect
from seekgate_rewriters.families.gemma.output import GEMMA_4
from seekgate_rewriters.families.glm.output import GLM_47
from seekgate_rewriters.families.gpt_oss.output import GPT_OSS
from seekgate_rewriters.families.kimi.output import KIMI_K2
from seekgate_rewriters.families.minimax.output import MINIMAX_M2
from seekgate_rewriters.families.qwen.output import QWEN_3, QWEN_35

DIALECTS: dict[str, OutputDialect] = {
    dialect.name: dialect
    for dialect in (NO_CALLS, V3, V31, V32, V4, V41, QWEN_3, QWEN_35, GLM_47, MINIMAX_M2, GPT_OSS, GEMMA_4, KIMI_K2)
}
