"""Each family's markup, spelled here as its template spells it, without the product's help."""

import json
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Markup:
    call: Callable[[str, dict], str]
    open_block: str = ""
    between: str = ""
    close_block: str = ""
    padding: str = ""
    open_reasoning: str = "<think>"
    close_reasoning: str = "</think>"
    open_answer: str = ""
    close_answer: str = ""

    def calls(self, *each, name="shell"):
        return self.open_block + self.between.join(self.call(name, arguments) for arguments in each) + self.close_block

    def turn(self, reasoning, answer, *calls):
        text = self.open_reasoning + reasoning + self.close_reasoning if reasoning else ""
        if answer:
            text += self.open_answer + answer + (self.close_answer + self.padding if calls else "")
        return text + (self.calls(*calls) if calls else "")


def dsml(text):
    """Spells out § as the DSML marker, and ' as a double quote."""
    return text.replace("§", "｜DSML｜").replace("'", '"')


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _raw(value):
    return value if isinstance(value, str) else _json(value)


def _each(layout, arguments):
    return "".join(
        layout.format(key=key, value=_raw(value), is_string=_json(isinstance(value, str)))
        for key, value in arguments.items()
    )


def _dsml_markup(block, space=""):
    mark = f"｜DSML｜{space}"
    parameter = f'<{mark}parameter name="{{key}}" string="{{is_string}}">{{value}}</{mark}parameter>\n'
    return Markup(
        lambda name, arguments: f'<{mark}invoke name="{name}">\n{_each(parameter, arguments)}</{mark}invoke>',
        open_block=f"<{mark}{block}>\n",
        between="\n",
        close_block=f"\n</{mark}{block}>",
        padding="\n\n",
    )


def _gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_gemma, value)) + "]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else _json(value)


def _v3(name, arguments):
    return f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{name}\n```json\n{_json(arguments)}\n```<｜tool▁call▁end｜>"


def _v31(name, arguments):
    return f"<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{_json(arguments)}<｜tool▁call▁end｜>"


def _qwen3(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {_json(arguments)}}}\n</tool_call>'


def _qwen35(name, arguments):
    parameters = _each("<parameter={key}>\n{value}\n</parameter>\n", arguments)
    return f"<tool_call>\n<function={name}>\n{parameters}</function>\n</tool_call>"


def _glm(name, arguments):
    return f"<tool_call>{name}{_each('<arg_key>{key}</arg_key><arg_value>{value}</arg_value>', arguments)}</tool_call>"


def _minimax(name, arguments):
    parameters = _each('<parameter name="{key}">{value}</parameter>\n', arguments)
    return f'<invoke name="{name}">\n{parameters}</invoke>\n'


def _kimi(name, arguments):
    return f"<|tool_call_begin|>functions.{name}:0<|tool_call_argument_begin|>{_json(arguments)}<|tool_call_end|>"


def _gpt_oss(name, arguments):
    return f"<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{_json(arguments)}<|call|>"


_V3_BLOCK = {"open_block": "<｜tool▁calls▁begin｜>", "close_block": "<｜tool▁calls▁end｜>"}
_ON_OWN_LINES = {"open_reasoning": "<think>\n", "close_reasoning": "\n</think>\n\n"}

MARKUPS = {
    "v3": Markup(_v3, between="\n", **_V3_BLOCK),
    "v3.1": Markup(_v31, **_V3_BLOCK),
    "v3.2": _dsml_markup("function_calls"),
    "v4": _dsml_markup("tool_calls"),
    "v4.1": _dsml_markup("calls", " "),
    "qwen3": Markup(_qwen3, between="\n", padding="\n", **_ON_OWN_LINES),
    "qwen3.5": Markup(_qwen35, between="\n", padding="\n\n", **_ON_OWN_LINES),
    "glm-4.7": Markup(_glm),
    "minimax-m2": Markup(
        _minimax, open_block="<minimax:tool_call>\n", close_block="</minimax:tool_call>", padding="\n", **_ON_OWN_LINES
    ),
    "gemma-4": Markup(
        lambda name, arguments: f"<|tool_call>call:{name}{_gemma(arguments)}<tool_call|>",
        open_reasoning="<|channel>thought\n",
        close_reasoning="\n<channel|>",
    ),
    "kimi-k2": Markup(_kimi, open_block="<|tool_calls_section_begin|>", close_block="<|tool_calls_section_end|>"),
    "gpt-oss": Markup(
        _gpt_oss,
        between="<|start|>assistant",
        open_reasoning="<|channel|>analysis<|message|>",
        close_reasoning="<|end|><|start|>assistant",
        open_answer="<|channel|>final<|message|>",
        close_answer="<|end|><|start|>assistant",
    ),
}
