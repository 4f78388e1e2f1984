"""What GLM's chat templates need."""

from seekgate_rewriters.families.templated.rules import TemplateRules

# GLM-5.3's template takes any other effort for `max`.
RULES = TemplateRules(
    efforts={"minimal": "low", "low": "low", "medium": "high", "high": "high", "xhigh": "max", "max": "max"}
)
