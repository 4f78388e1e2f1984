"""The models that the scripted engine can stand in for: each one's checkpoint, and the markup that it writes."""

from functools import cache
from pathlib import Path

from tokenizers import Tokenizer

from tests.support.checkpoints import checkpoint, reference_tokenizer
from tests.support.templates import published_checkpoint

V4 = "v4-0731"
V41 = "v4.1"

_THOUGHT = "{reasoning}</think>{text}"
_END_CALLS = "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"


def _dsml(block: str, gap: str = "") -> str:
    return (
        f'\n\n<｜DSML｜{block}>\n<｜DSML｜{gap}invoke name="{{tool}}">\n'
        f'<｜DSML｜{gap}parameter name="p0" string="true">{{argument}}</｜DSML｜{gap}parameter>\n'
        f"</｜DSML｜{gap}invoke>\n</｜DSML｜{block}>"
    )


# Each markup reads the same after a question and after a tool result, where R1's prompt does not open the reasoning
# and V3.1 does not reason.
DEEPSEEK_MARKUPS = {
    V4: _THOUGHT + _dsml("tool_calls"),
    V41: _THOUGHT + _dsml(" calls", " "),
    "v3.2": _THOUGHT + _dsml("function_calls"),
    "v3.1": "</think>{text}<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{tool}<｜tool▁sep｜>{json}" + _END_CALLS,
    "r1-0528": "<think>{reasoning}</think>{text}<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>{tool}"
    "\n```json\n{json}\n```" + _END_CALLS,
}
_TEMPLATED_MARKUPS = {
    "qwen3": "<think>\n{reasoning}\n</think>\n\n{text}\n"
    '<tool_call>\n{{"name": "{tool}", "arguments": {json}}}\n</tool_call>',
    "qwen3.5": "{reasoning}\n</think>\n\n{text}\n\n"
    "<tool_call>\n<function={tool}>\n<parameter=p0>\n{argument}\n</parameter>\n</function>\n</tool_call>",
    "glm-4.7": _THOUGHT + "<tool_call>{tool}<arg_key>p0</arg_key><arg_value>{argument}</arg_value></tool_call>",
    "minimax-m2": "{reasoning}\n</think>\n\n{text}\n<minimax:tool_call>\n"
    '<invoke name="{tool}">\n<parameter name="p0">{argument}</parameter>\n</invoke>\n</minimax:tool_call>',
    "gpt-oss": "<|channel|>analysis<|message|>{reasoning}<|end|><|start|>assistant<|channel|>commentary<|message|>"
    "{text}<|end|><|start|>assistant<|channel|>commentary to=functions.{tool} <|constrain|>json<|message|>{json}",
    "gemma-4": "<|channel>thought\n{reasoning}\n<channel|>{text}"
    '<|tool_call>call:{tool}{{p0:<|"|>{argument}<|"|>}}<tool_call|>',
    "kimi-k2": "{text}<|tool_calls_section_begin|><|tool_call_begin|>functions.{tool}:0"
    "<|tool_call_argument_begin|>{json}<|tool_call_end|><|tool_calls_section_end|>",
}
MARKUPS = DEEPSEEK_MARKUPS | _TEMPLATED_MARKUPS


def checkpoint_of(model: str) -> Path:
    return checkpoint(model) if model in DEEPSEEK_MARKUPS else published_checkpoint(model)


@cache
def tokenizer_of(model: str) -> Tokenizer:
    if model in DEEPSEEK_MARKUPS:
        return reference_tokenizer(model)
    return Tokenizer.from_file(str(published_checkpoint(model) / "tokenizer.json"))
