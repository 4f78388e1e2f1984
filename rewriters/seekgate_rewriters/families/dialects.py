"""Every output dialect, under the name that the `output_grammar` setting gives it."""

from seekgate_rewriters.families.deepseek import output as deepseek
from seekgate_rewriters.families.dialect import OutputDialect

DIALECTS: dict[str, OutputDialect] = {
    "none": deepseek.NO_CALLS,
    "v3": deepseek.V3,
    "v3.1": deepseek.V31,
    "v3.2": deepseek.V32,
    "v4": deepseek.V4,
    "v4.1": deepseek.V41,
}
