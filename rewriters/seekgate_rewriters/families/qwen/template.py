"""What Qwen's chat templates need."""

from seekgate_rewriters.families.templated.rules import TemplateRules

# Qwen3.8's template raises on any other effort.
RULES = TemplateRules(
    efforts={"minimal": "low", "low": "low", "medium": "medium", "high": "xhigh", "xhigh": "xhigh", "max": "xhigh"},
    reads_any_role=True,
)
