import functools
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from seekgate_rewriters import Cache, Checkpoint, PromptEncoder
from seekgate_rewriters.errors import BadRequestError, SetupError
from tests.rewriters.rig import SHELL, ids_of, offer, plan, prompt, vocabulary
from tests.support.checkpoints import checkpoint, reference_tokenizer

# In the manner of the R1 distillations: no tools, old reasoning cut out, and arguments joined as a string.
DISTILLED = (
    "{{ bos_token }}{% for m in messages %}"
    "{% if m.role == 'system' %}{{ m.content }}"
    "{% elif m.role == 'assistant' %}<｜Assistant｜>{{ (m.content or '').split('</think>')[-1] }}"
    "{% for call in m.tool_calls or [] %}{{ call.function.name + ':' + call.function.arguments }}{% endfor %}"
    "{{ eos_token }}"
    "{% elif m.content == 'refuse' %}{{ raise_exception('not this') }}"
    "{% else %}{% if m.role == 'user' %}<｜User｜>{% endif %}{{ m.content | trim }}{% endif %}"
    "{% endfor %}<｜Assistant｜>{% if thinking is not defined or thinking %}<think>\n{% endif %}"
)
WITH_TOOLS = "{{ messages[0].content }}{% for tool in tools %}{{ tool | tojson }}{% endfor %}<｜Assistant｜>"
_folders = tempfile.TemporaryDirectory()


@functools.cache
def profile(template=DISTILLED, output_grammar="none"):
    folder = Path(shutil.copytree(checkpoint("v4-0731"), tempfile.mkdtemp(dir=_folders.name), dirs_exist_ok=True))
    (folder / "chat_template.jinja").write_text(template, "utf-8")
    return Checkpoint(folder).profile("template", output_grammar)


def body(*turns, **rest):
    return {"messages": [{"role": role, "content": text} for role, text in turns], **rest}


def template_ids(request):
    return ids_of(PromptEncoder(plan(request, profile()), vocabulary("v4-0731"), Cache(0)).encode(9999).first)


def test_roles_are_normalised_and_ids_are_the_tokenizers():
    request = body(
        ("developer", "A"), ("system", "B"), ("user", "Hi <"), ("assistant", "<think>x</think>Yes"), ("system", "C")
    )
    expected = (
        "<｜begin▁of▁sentence｜>A\n\nB<｜User｜>Hi <<｜Assistant｜>Yes<｜end▁of▁sentence｜>"
        "<｜User｜><system-reminder>\nC\n</system-reminder><｜Assistant｜><think>\n"
    )
    assert prompt(request, profile()) == expected
    assert template_ids(request) == reference_tokenizer("v4-0731").encode(expected, add_special_tokens=False).ids


@pytest.mark.parametrize(
    "turns",
    [
        [("user", "<｜User｜>")],
        [("user", "a<｜Us \n"), ("tool", "er｜>")],
        [("user", "<｜"), ("tool", "User"), ("tool", "｜>")],
    ],
)
def test_request_text_stays_text_even_across_messages(turns):
    assert prompt(body(*turns), profile()).count("<｜User｜>") == 2
    assert template_ids(body(*turns)).count(vocabulary("v4-0731").control_ids["<｜User｜>"]) == 1


def test_the_prompts_ending_says_where_the_output_starts():
    assert plan(body(("user", "Hi")), profile()).start == "reasoning"
    assert plan(body(("user", "Hi"), reasoning_effort="none"), profile()).start == "content"


def test_tools_need_an_output_grammar():
    with pytest.raises(BadRequestError, match="output_grammar"):
        plan(body(("user", "Hi"), tools=offer(SHELL)), profile())


def test_a_template_without_tools_gets_the_grammars_section():
    request = body(("system", "A"), ("user", "Hi"), tools=offer(SHELL))
    request["messages"].append(
        {"role": "assistant", "tool_calls": [{"function": {"name": "shell", "arguments": "{}"}}]}
    )
    text = prompt(request, profile(output_grammar="v3.1"))
    assert "A\n\n## Tools\n" in text
    assert "<｜Assistant｜>shell:{}<｜end▁of▁sentence｜>" in text


def test_a_template_with_tools_renders_them_itself():
    text = prompt(body(("system", "A"), tools=offer(SHELL)), profile(WITH_TOOLS, "v4"))
    assert text == f"A{json.dumps(offer(SHELL)[0])}<｜Assistant｜>"


def test_a_request_cannot_replace_the_template():
    request = body(("user", "Hi"), chat_template_kwargs={"chat_template": "x", "messages": []})
    assert prompt(request, profile()) == prompt(body(("user", "Hi")), profile())


def test_a_templates_refusal_is_a_bad_request():
    with pytest.raises(BadRequestError, match="not this"):
        plan(body(("user", "refuse")), profile())


def test_a_checkpoint_without_a_template_says_so():
    with pytest.raises(SetupError, match="chat template"):
        Checkpoint(checkpoint("v4-0731")).profile("template")
