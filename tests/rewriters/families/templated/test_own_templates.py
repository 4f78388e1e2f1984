"""The template profile, on short templates of our own."""

import json
import shutil
import subprocess
import sys
from datetime import datetime

import pytest

from seekgate_rewriters import Cache, Checkpoint, PromptEncoder
from seekgate_rewriters.errors import BadRequestError, SetupError, TooLargeError
from seekgate_rewriters.families.templated import frame, sandbox, turns
from tests.rewriters.families.templated.conversations import (
    TOOLS,
    Served,
    assert_equals_transformers,
    assert_nothing_is_lost,
    assert_text_stays_text,
    ordinary_turns,
    served,
    unruly_agent,
)
from tests.rewriters.rig import SHELL, offer
from tests.support.checkpoints import checkpoint
from tests.support.templates import FAMILIES, small_checkpoint

OPENING = "{{ '<|im_start|>assistant\n' if add_generation_prompt }}"
QWEN3 = FAMILIES["qwen3"].template
SCHEMA = {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}}


def chatml(text="{{ m.content }}", start="", opening=OPENING):
    return start + "{% for m in messages %}<|im_start|>{{ m.role }}\n" + text + "<|im_end|>\n{% endfor %}" + opening


def model(template=None, family="qwen3", output_grammar="auto"):
    return served(small_checkpoint(family, template), output_grammar)


def body(*turns, **rest):
    messages = [turn if isinstance(turn, dict) else {"role": turn[0], "content": turn[1]} for turn in turns]
    return {"messages": messages, **rest}


def calling(*ids, arguments='{"cmd": "ls"}', **rest):
    calls = [{"id": id, "function": {"name": "shell", "arguments": arguments}} for id in ids]
    return {"role": "assistant", "tool_calls": calls, **rest}


def result(id, text="done"):
    return {"role": "tool", "tool_call_id": id, "content": text}


def refusing(condition):
    return "{% for m in messages if " + condition + " %}{{ raise_exception('not this') }}{% endfor %}"


HI = ("user", "Hi")


@pytest.mark.parametrize("family", FAMILIES)
class TestEachFamily:
    def test_its_grammar_is_found_and_it_is_rendered_by_turns(self, family):
        found = model(family=family).renderer
        assert found.dialect.name == family
        assert set(found.dialect.end_tokens) == set(FAMILIES[family].ends.split())
        assert found.turns

    def test_no_message_is_lost(self, family):
        for seed in range(15):
            assert_nothing_is_lost(small_checkpoint(family), seed)

    def test_text_stays_text(self, family):
        for seed in range(5):
            assert_text_stays_text(small_checkpoint(family), seed)

    @pytest.mark.slow
    def test_ids_are_those_of_transformers(self, family):
        for seed in range(5):
            for request in ordinary_turns(seed, most_calls=1, text_beside_calls=False):
                assert_equals_transformers(small_checkpoint(family), request)


class TestGrammar:
    def test_without_one_tools_are_refused(self):
        with pytest.raises(BadRequestError, match="output_grammar"):
            model(chatml()).plan(body(HI, tools=offer(SHELL)))

    def test_instructions_settle_it_when_the_history_has_no_calls(self):
        instructions = '{% if tools %}{{ tools }} Write <tool_call>\n{"name": NAME}\n</tool_call>{% endif %}'
        settled = model(chatml(start=instructions)).plan(body(HI, calling("a"), result("a"), tools=offer(SHELL)))
        assert '<tool_call>\n{"name": "shell", "arguments": {"cmd": "ls"}}\n</tool_call>' in "".join(settled.pieces())
        assert settled.rewrites == {"calls_as_text"}

    def test_a_distillation_gets_its_teachers_grammar_and_tools_section(self):
        calls = (
            "{% if m.content is none %}<｜tool▁calls▁begin｜>{% for c in m.tool_calls %}<｜tool▁call▁begin｜>"
            "{{ c.function.name + '<｜tool▁sep｜>' + c.function.arguments }}<｜tool▁call▁end｜>{% endfor %}"
            "<｜tool▁calls▁end｜>{% else %}{{ m.content }}{% endif %}"
        )
        request = body(("system", "A"), HI, calling("a", content="First"), result("a"), tools=offer(SHELL))
        prompt = model(chatml(calls)).prompt(request)
        assert "A\n\n## Tools\n" in prompt
        assert "First<|im_end|>" in prompt
        assert 'shell<｜tool▁sep｜>{"cmd": "ls"}' in prompt

    def test_a_template_without_tools_gets_a_named_grammars_section(self):
        assert "system\n\n\n## Tools\n" in model(chatml(), output_grammar="v3.1").prompt(body(HI, tools=offer(SHELL)))

    def test_a_grammar_without_a_section_needs_a_template_with_tools(self):
        with pytest.raises(SetupError, match="lists no tools"):
            model(chatml(), output_grammar="qwen3")


@pytest.mark.parametrize(
    ("family", "template", "thinking", "start"),
    [
        ("qwen3", None, None, "undecided"),
        ("qwen3", None, False, "content"),
        ("qwen3", QWEN3.replace("enable_thinking", "1"), True, "content"),
        ("qwen3", chatml("{{ m.content.split('</think>')[-1] }}"), None, "undecided"),
        ("qwen3", chatml(), True, "content"),
        ("qwen3.5", None, None, "reasoning"),
        ("qwen3.5", None, False, "content"),
        ("minimax-m2", None, False, "reasoning"),
        ("gpt-oss", None, False, "undecided"),
        ("gemma-4", None, None, "content"),
        ("gemma-4", None, True, "undecided"),
    ],
)
def test_the_plan_knows_who_opens_the_reasoning(family, template, thinking, start):
    variables = {} if thinking is None else {"enable_thinking": thinking}
    assert model(template, family).start(body(HI, chat_template_kwargs=variables)) == start


@pytest.mark.parametrize(
    "steering", [{"response_format": SCHEMA}, {"thinking": {"type": "enabled", "budget_tokens": 20}}]
)
def test_a_budget_or_a_schema_opens_the_reasoning_that_the_model_would(steering):
    assert model().prompt(body(HI, **steering)).endswith("assistant\n<think>\n")


def test_gemma_reasons_after_a_result_only_when_switched_on():
    request = body(HI, calling("a"), result("a"), tools=offer(SHELL))
    assert model(family="gemma-4").plan(request).start == "content"
    assert model(family="gemma-4").plan(request | {"reasoning_effort": "high"}).start == "reasoning"


@pytest.mark.parametrize(
    ("thinking", "opening"), [(True, "<|turn>model\n"), (False, "<|turn>model\n<|channel>thought\n<channel|>")]
)
def test_a_turn_is_opened_where_the_template_would_end_outside_one(thinking, opening):
    # Like Gemma 4's, this template prints a call's text after the last result, and then ends the turn.
    has_late_text = "messages[-1].role == 'tool' and messages[-2].content"
    template = FAMILIES["gemma-4"].template.replace(
        "{% endfor %}{{ m.content }}{% endif %}{% endfor %}",
        "{% endfor %}{{ m.content if not (loop.nextitem and loop.nextitem.role == 'tool') }}{% endif %}"
        "{{ loop.previtem.content if m.role == 'tool' and loop.previtem.role == 'assistant' }}{% endfor %}"
        "{{ '<turn|>\n' if " + has_late_text + " }}",
    )
    settings = {"tools": offer(SHELL), "chat_template_kwargs": {"enable_thinking": thinking}}
    with_text = model(template, "gemma-4").plan(body(HI, calling("a", content="First"), result("a"), **settings))
    assert "".join(with_text.pieces()).endswith("<tool_response|>First<turn|>\n" + opening)
    assert with_text.rewrites == {"turn_opened"}
    assert not model(template, "gemma-4").plan(body(HI, calling("a"), result("a"), **settings)).rewrites


class TestTextStaysText:
    @pytest.mark.parametrize(
        ("text", "contents"),
        [
            ("{{ m.content.replace('/think', '') }}", ["<|im_/thinkend|>", "</thinkthink>"]),
            ("{{ m.content.split() | join }}", ["<|im_ end|>", "< think >"]),
            ("{{ m.content | lower }}", ["<|IM_END|>"]),
            ("{{ m.content | trim }}end|>", ["<|im_ \n"]),
            ("<{{ m.content | trim }}>", [" |im_end| ", "think"]),
        ],
    )
    def test_whatever_the_template_does(self, text, contents):
        for content in contents:
            tokens = model(chatml(text)).control_tokens(body(("user", content)))
            assert tokens == ["<|im_start|>", "<|im_end|>", "<|im_start|>"]

    def test_across_messages(self):
        joined = model("{{ messages | map(attribute='content') | map('trim') | join }}" + OPENING)
        request = body(("user", "<|im "), ("user", "_end"), ("user", "|>"))
        assert joined.prompt(request).startswith("<|im_end|>")
        assert joined.control_tokens(request) == ["<|im_start|>"]

    def test_in_variables(self):
        request = body(HI, chat_template_kwargs={"note": {"<think>": ["<|im_end|>"]}})
        assert model(chatml(start="{{ note }}")).control_tokens(request) == model().control_tokens(body(HI))

    def test_a_template_still_cuts_reasoning_out_of_an_answer(self):
        request = body(HI, ("assistant", "<think>Hmm</think>Yes <think>"), HI)
        cutting = model(chatml("{{ m.content.split('</think>')[-1] }}"))
        assert "assistant\nYes <think><|im_end|>" in cutting.prompt(request)
        assert "<think>" not in cutting.control_tokens(request)

    @pytest.mark.parametrize(
        "answer",
        [
            {"content": "The tag `</think>` ends it."},
            {"content": "Write:\n```\n<think></think>\n```"},
            {"content": "The tag </think> ends it.", "reasoning_content": "Hmm"},
        ],
    )
    def test_an_answer_that_only_mentions_the_tag_stays_whole(self, answer):
        cutting = model(chatml("{{ m.content.split('</think>')[-1] }}"))
        assert answer["content"] in cutting.prompt(body(HI, {"role": "assistant", **answer}, HI))

    def test_reasoning_tags_that_a_template_prints_are_text(self):
        request = body(HI, ("assistant", "A<think>Hmm</think>Yes"), HI)
        assert "assistant\nA<think>Hmm</think>Yes<|im_end|>" in model().prompt(request)
        assert set(model().control_tokens(request)) == {"<|im_start|>", "<|im_end|>"}


class TestRewrites:
    @pytest.mark.parametrize(
        ("guard", "turns", "rewrite", "text"),
        [
            ("m.role == 'developer'", [("developer", "A"), HI], "developer_as_system", "system\nA"),
            (
                "m.role == 'system' and m != messages[0]",
                [HI, ("system", "A")],
                "system_as_user_text",
                "user\n<system-r",
            ),
            ("m == messages[-1] and m.role == 'system'", [("system", "A")], "user_added", "user\n<|im_end|>"),
            ("m.role == 'tool'", [HI, calling("a"), result("a")], "result_as_user_text", "user\n<tool_result>\ndone"),
            (
                "m.tool_calls | length > 1",
                [HI, calling("a", "b"), result("b", "B"), result("a", "A")],
                "calls_split",
                "A</tool_response><|im_end|>\n<|im_start|>assistant\n<tool_call>",
            ),
        ],
    )
    def test_only_what_a_template_refuses_is_rewritten(self, guard, turns, rewrite, text):
        request = body(*turns)
        strict = model(refusing(guard) + FAMILIES["qwen3.5"].template)
        assert rewrite in strict.plan(request).rewrites
        assert text in strict.prompt(request)
        assert rewrite not in model(family="qwen3.5").plan(request).rewrites

    def test_tools_add_no_system_message(self):
        settled = model().plan(body(HI, tools=offer(SHELL)))
        assert "".join(settled.pieces()).count("system") == 1
        assert not settled.rewrites

    def test_broken_arguments_are_wrapped(self):
        settled = model(family="qwen3.5").plan(body(HI, calling("a", arguments='{"cmd": "l'), result("a")))
        assert '<parameter=arguments>\n{"cmd": "l\n</parameter>' in "".join(settled.pieces())
        assert settled.rewrites == {"arguments_wrapped"}

    def test_arguments_with_an_endless_number_are_wrapped(self):
        arguments = '{"n": ' + "9" * 5000 + "}"
        prompt = model(family="qwen3.5").prompt(body(HI, calling("a", arguments=arguments), result("a")))
        assert f"<parameter=arguments>\n{arguments}\n" in prompt

    def test_a_prefix_alone_gets_a_question_if_the_template_needs_a_message(self):
        request = body({"role": "assistant", "content": "Once", "prefix": True})
        needy = model(chatml(start="{% if messages[0].role == 'system' %}{% endif %}"))
        assert needy.prompt(request) == "<|im_start|>user\n<|im_end|>\n<|im_start|>assistant\nOnce"
        assert model(chatml()).prompt(request) == "<|im_start|>assistant\nOnce"

    def test_kimis_calls_are_numbered_over_the_conversation(self):
        request = body(HI, calling("a"), result("a"), calling("b", "c"), result("c", "C"), result("b", "B"))
        prompt = model(family="kimi-k2").prompt(request)
        assert "<|tool_call_begin|>functions.shell:2<" in prompt
        assert "Result of functions.shell:2: C" in prompt
        assert "call_ids_renumbered" in model(family="kimi-k2").plan(request).rewrites

    @pytest.mark.parametrize(
        ("family", "effort", "name"),
        [
            ("gpt-oss", "max", "high"),
            ("gpt-oss", "medium", "medium"),
            ("qwen3.5", "high", "xhigh"),
            ("glm-4.7", "medium", "high"),
        ],
    )
    def test_efforts_get_the_familys_names(self, family, effort, name):
        settled = model("({{ reasoning_effort }})" + FAMILIES[family].template, family).plan(
            body(HI, reasoning_effort=effort)
        )
        assert "".join(settled.pieces()).startswith(f"({name})")
        assert ("effort_mapped" in settled.rewrites) == (effort != name)

    def test_gpt_oss_gets_tools_that_it_can_print(self):
        tool = {"name": "f", "parameters": {"properties": {"n": {"enum": [1, 2], "default": 1}}}}
        settled = model(family="gpt-oss").plan(body(HI, tools=offer(tool)))
        assert '"default": "1"}}}, "description": ""' in "".join(settled.pieces())
        assert settled.rewrites == {"tool_definition_mended"}


class TestTurns:
    def test_the_next_turn_runs_the_template_once(self, monkeypatch):
        request = body(HI, *[turn for id in "abcdef" for turn in (calling(id), result(id, id))], tools=offer(SHELL))
        model().ids(request)
        runs = []
        run = sandbox.Program.run
        monkeypatch.setattr(sandbox.Program, "run", lambda *arguments: runs.append(1) or run(*arguments))
        request["messages"] += [calling("g"), result("g")]
        model().ids(request)
        assert len(runs) == 1

    @pytest.mark.parametrize(
        "text",
        [
            "{{ loop.index }}",
            "{{ 'terse' if '/terse' in messages[-1].content }}",
            "{{ messages | length }}",
            "{{ tools | tojson if tools and loop.first }}",
        ],
    )
    def test_a_template_whose_turns_depend_on_each_other_runs_whole(self, text):
        assert model(chatml(text + "{{ m.content }}"), output_grammar="v4").renderer.turns is None

    def test_a_cue_in_the_system_message_reaches_later_turns(self):
        cued = model(
            chatml("{{ 'Terse: ' if messages[0].role == 'system' and '/terse' in messages[0].content }}{{ m.content }}")
        )
        assert cued.renderer.turns
        for system, count in [("Be brief /terse", 4), ("Be brief", 0)]:
            assert cued.prompt(body(("system", system), HI, ("assistant", "Yes"), HI)).count("Terse") == count

    def test_a_whole_rendering_has_the_ids_of_its_text(self):
        numbered = model(chatml("{{ loop.index }}{{ m.content }}"))
        request = {"messages": unruly_agent(3).messages}
        assert numbered.ids(request) == list(numbered.tokenizer.encode_output(numbered.prompt(request)))

    def test_only_a_request_that_may_need_the_whole_template_is_slow(self):
        def is_slow(*turns, **rest):
            return model().renderer.is_slow_for(model().plan(body(*turns, **rest)).request)

        assert not is_slow(HI, calling("a"), result("a"), chat_template_kwargs={"enable_thinking": True})
        assert is_slow(("system", "A"), calling("a"), result("a"))
        assert is_slow(HI, ("assistant", "Yes"))

    def test_many_calls_in_one_turn_count_as_more_work_than_their_text(self):
        def work(count):
            ids = [str(number) for number in range(count)]
            plan = model(family="gemma-4").plan(body(HI, calling(*ids), *map(result, ids)))
            return PromptEncoder(plan, model(family="gemma-4").tokenizer, Cache(0)).unseen_bytes

        assert work(10) < 16_000
        assert work(100) > 100_000

    @pytest.mark.parametrize("turns", [[HI] * 1001, [("system", "A")] * 10_001])
    def test_too_many_messages_for_one_run_are_refused(self, turns):
        with pytest.raises(TooLargeError, match="at most"):
            model().ids(body(*turns))

    def test_a_printed_date_is_never_stale(self, monkeypatch):
        dated = model(family="gpt-oss")
        for day in (1, 2):
            clock = type("Clock", (), {"now": staticmethod(lambda day=day: datetime(2030, 5, day))})
            monkeypatch.setattr(turns, "datetime", clock)
            monkeypatch.setattr(frame, "datetime", clock)
            assert f"2030-05-0{day}" in dated.tokenizer.decode(dated.ids(body(HI)))


class TestLoading:
    def test_a_template_is_loaded_once(self):
        folder = small_checkpoint("qwen3")
        assert Checkpoint(folder).profile("template").renderer is Checkpoint(folder).profile("template").renderer

    def test_transformers_is_not_imported(self):
        script = (
            "import sys, pathlib, seekgate_rewriters as core;"
            "core.Checkpoint(pathlib.Path(sys.argv[1])).profile('template');"
            "sys.exit('transformers' in sys.modules)"
        )
        subprocess.run([sys.executable, "-c", script, small_checkpoint("qwen3")], check=True)

    def test_named_templates_in_the_configuration(self, tmp_path):
        shutil.copytree(small_checkpoint("qwen3"), tmp_path, dirs_exist_ok=True)
        (tmp_path / "chat_template.jinja").unlink()
        named = [{"name": "default", "template": "{{ eos_token }}" + chatml()}, {"name": "tool_use", "template": QWEN3}]
        config = {"eos_token": {"content": "<|im_end|>"}, "chat_template": named}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
        assert Served(tmp_path).prompt(body(HI)) == "<|im_end|>" + model().prompt(body(HI))
        assert Served(tmp_path).prompt(body(HI, tools=TOOLS)) == model().prompt(body(HI, tools=TOOLS))

    def test_a_checkpoint_without_a_template_says_so(self):
        with pytest.raises(SetupError, match="chat template"):
            Checkpoint(checkpoint("v4-0731")).profile("template")

    def test_a_broken_template_says_so(self):
        with pytest.raises(SetupError, match="cannot compile"):
            model("{% for %}")

    def test_a_templates_refusal_is_a_bad_request(self):
        with pytest.raises(BadRequestError, match="not this"):
            model(refusing("m.content == 'refuse'") + QWEN3).ids(body(("user", "refuse")))

    def test_a_request_cannot_replace_the_templates_inputs(self):
        request = body(HI, chat_template_kwargs={"chat_template": "x", "messages": [], "add_generation_prompt": False})
        assert model().prompt(request) == model().prompt(body(HI))

    @pytest.mark.parametrize(
        "expression", ["messages.pop()", "dict.clear(messages[0])", "''.__class__.mro()", "namespace(_hidden=1)"]
    )
    def test_a_template_stays_in_its_sandbox(self, expression):
        with pytest.raises(BadRequestError):
            model("{{ " + expression + " }}" + chatml()).ids(body(HI))
