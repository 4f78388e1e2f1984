import json
import re

import pytest
import regex

from seekgate_rewriters.constraints.markup import JsonArguments, TaggedArguments
from seekgate_rewriters.constraints.strict import MAX_DEFINITION, StrictTool, compile_strict_tools, uncompiled_size
from seekgate_rewriters.errors import BadRequestError
from seekgate_rewriters.types.conversation import Tool

MARKUP = TaggedArguments(
    string_opener="<s {key}>", closer="</p>\n", closer_start="</p", json_opener="<j {key}>", json_closer="</p>\n"
)
COMMAS = TaggedArguments(
    string_opener="{key}:'", closer="'", closer_start="'", json_opener="{key}:", json_closer="", separator=","
)
NODE = {"type": "object", "properties": {"next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}}}


def strict(schema, markup=MARKUP):
    return StrictTool(Tool("f", json.dumps({"name": "f", "parameters": schema}), strict=True), markup, "<end>")


def required(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "$defs": {"node": NODE}}


def gbnf_accepts(gbnf, text):
    """Runs the part of GBNF that we write, as a pattern with a named group for each rule."""

    def translate(token):
        if token[0].startswith('"'):
            literal = re.sub(r"\\x(..)", r"\\u00\1", token[0])
            return f"(?:{regex.escape(json.loads(literal))})"
        return f"(?&{token[0].replace('-', '_')})" if token[0][0].isalpha() else token[0].replace("(", "(?:").strip()

    groups = []
    for rule in gbnf.strip().split("\n"):
        name, _, body = rule.partition(" ::= ")
        assert re.fullmatch("[a-z0-9-]+", name)
        body = re.sub(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|[a-z][a-z0-9-]*|[( ]', translate, body)
        groups.append(f"(?P<{name.replace('-', '_')}>{body})")
    return bool(regex.fullmatch(f"(?s)(?(DEFINE){''.join(groups)})(?&root)", text))


@pytest.mark.parametrize(
    ("schema", "allowed", "refused"),
    [
        ({"type": "string"}, ["<s a></p>", '<s a>x <</ <p> "é"\n</p>'], ["<j a>1</p>", "<s a></pre></p>"]),
        ({"enum": ['x"', 1, None]}, ['<s a>x"</p>', "<j a>1</p>", "<j a>null</p>"], ["<s a>1</p>", "<j a> 1</p>"]),
        ({"type": ["integer", "null"]}, ["<j a>-12</p>", "<j a>null</p>"], ["<j a>1.5</p>", "<s a>1</p>"]),
        ({"type": "array", "items": {"const": "k"}}, ['<j a>["k", "k"]</p>', "<j a>[]</p>"], ['<j a>["x"]</p>']),
        ({"$ref": "#/$defs/node"}, ['<j a>{"next": {"next": null}}</p>', "<j a>{}</p>"], ['<j a>{"next": 1}</p>']),
        ({}, ["<s a>x</p>", '<j a>{"k": [1e3, "\\n"]}</p>'], ["<j a>x</p>"]),
    ],
)
def test_gbnf_allows_the_trained_spelling_of_values_that_fit(schema, allowed, refused):
    gbnf = strict(required(a=schema)).constraint.gbnf
    assert [text for text in allowed + refused if gbnf_accepts(gbnf, f"{text}\n<end>more")] == allowed


def test_separators_stand_only_between_arguments_that_are_written():
    schema = {"properties": {key: {"type": "integer"} for key in "abc"}, "required": ["b"]}
    gbnf = strict(schema, COMMAS).constraint.gbnf
    texts = ["b:1", "a:1,b:1", "b:1,c:1", "a:1,b:1,c:1", "a:1", ",b:1", "b:1,", "b:1,a:1"]
    assert [text for text in texts if gbnf_accepts(gbnf, f"{text}<end>")] == texts[:4]


def tag_elements(schema):
    return json.loads(strict(schema).constraint.structural_tag)["format"]["elements"]


def text(value):
    return {"type": "const_string", "value": value}


def test_a_structural_tag_ends_a_string_at_the_start_of_its_closer_and_then_frees_the_model():
    tag = {"type": "tag", "begin": "<s a>", "content": {"type": "any_text"}, "end": "</p"}
    string = {"type": "sequence", "elements": [tag, text(">\n")]}
    assert tag_elements(required(a={"type": "string"})) == [string, text("<end>"), {"type": "any_text"}]
    assert tag_elements({"properties": {"a": {"type": "string"}}})[0] == {"type": "or", "elements": [string, text("")]}


def test_a_value_in_a_structural_tag_carries_the_definitions_that_it_needs():
    schema = required(a={"type": "array", "items": {"$ref": "#/$defs/node"}}, b={"type": "integer", "maximum": 3})
    first, second = [argument["elements"][1]["json_schema"] for argument in tag_elements(schema)[:2]]
    node = json.loads(json.dumps(NODE).replace("/node", "/d0"))
    assert first == {"type": "array", "items": {"$ref": "#/$defs/d0"}, "$defs": {"d0": node}}
    assert second == {"type": "integer", "maximum": 3}


@pytest.mark.parametrize(
    ("pattern", "is_enforced"),
    [(r"^[A-Z]{2}-\d+$", True), ("^.*$", False), ("^[^a]+$", False), ("^[ -~]+$", False), ("[a-z]+", False)],
)
def test_a_pattern_is_in_the_grammar_only_if_it_cannot_match_the_closer(pattern, is_enforced):
    tool = strict(required(a={"type": "string", "pattern": pattern}))
    assert ('"regex"' in tool.constraint.structural_tag) == is_enforced


def test_the_check_covers_what_no_grammar_does():
    tool = strict(required(a={"type": "string", "maxLength": 2, "pattern": "^(?!x)"}))
    assert [text for text in ('{"a": "ab"}', '{"a": "abc"}', '{"a": "x"}', "{}", "[]", "{") if tool.accepts(text)] == [
        '{"a": "ab"}'
    ]


def doubling(keyword, depth=60):
    levels = {f"a{level}": {keyword: [{"$ref": f"#/$defs/a{level + 1}"}] * 2} for level in range(depth)}
    return required(a={"$ref": "#/$defs/a0"}) | {"$defs": levels | {f"a{depth}": {"type": "integer"}}}


@pytest.mark.parametrize(
    "schema",
    [
        doubling("anyOf"),
        required(a={"$ref": "#/properties/a"}),
        required(**{f"p{index}": {"$ref": "#/$defs/wide"} for index in range(999)})
        | {"$defs": {"wide": {"enum": list(range(9999))}}},
        {"anyOf": [required(a={"type": "integer"}), required(b={"type": "integer"})], "$defs": {"node": NODE}},
        {"required": ["a"]},
        {},
    ],
    ids=["doubling", "circular", "quadratic", "union", "unlisted", "empty"],
)
def test_a_schema_that_no_small_grammar_covers_gets_none(schema):
    assert strict(schema).constraint is None


@pytest.mark.parametrize("keyword", ["anyOf", "allOf"])
def test_doubling_references_are_checked_without_following_each_path(keyword):
    tool = strict(doubling(keyword))
    assert tool.accepts('{"a": 1}')
    assert not tool.accepts('{"a": "x"}')


def test_a_reference_never_opens_a_file(tmp_path):
    file = tmp_path / "schema.json"
    file.write_text('{"type": "integer"}')
    with pytest.raises(BadRequestError, match="invalid or too large"):
        strict(required(a={"$ref": file.as_uri()}))


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (required(a={"$ref": "#/$defs/missing"}), "invalid or too large"),
        (required(a={"pattern": "("}), "invalid or too large"),
        (required(a={"pattern": r"^(\p{L}x?){1,999}$"}), "invalid or too large"),
        ({"patternProperties": {f"^{index}": {} for index in range(101)}}, "over 100 patterns"),
        (["a"], "not an object"),
        ({"description": "x" * MAX_DEFINITION}, "over 200000 characters"),
    ],
)
def test_a_bad_schema_is_refused_with_its_cause(schema, message):
    with pytest.raises(BadRequestError, match=message):
        strict(schema, JsonArguments())


@pytest.mark.parametrize(
    ("schema", "message"),
    [({"description": "x" * 190_000}, "add up to over"), ({"allOf": [{"pattern": "a"}] * 50}, "over 500 patterns")],
)
def test_many_tools_are_limited_together(schema, message):
    tools = {Tool(f"f{index}", json.dumps({"parameters": schema})) for index in range(11)}
    with pytest.raises(BadRequestError, match=message):
        compile_strict_tools(tools, MARKUP, "<end>")


def test_a_grammar_is_written_once():
    schema = required(a={"type": "boolean"})
    assert strict(schema).constraint is strict(schema).constraint


@pytest.mark.parametrize(
    ("schema", "fits", "misfit"),
    [
        ({"items": [{"type": "string"}, {"$ref": "#/properties/a/items/0"}]}, ["a", "b"], ["a", 1]),
        ({"items": [{"type": "string"}], "additionalItems": False}, ["a"], ["a", "b"]),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"type": "number", "maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"type": "string", "nullable": True}, None, 1),
        ({"type": "string", "nullable": True, "enum": ["a"]}, None, "b"),
        ({"type": ["string", "null"], "enum": ["a"]}, None, "b"),
        ({"type": ["string", "integer"], "enum": ["a"]}, "a", None),
        ({"type": "object", "required": ["b", "b"]}, {"b": 1}, {}),
        ({"type": "string", "description": None, "enum": None, "examples": "a", "required": True}, "a", 1),
        ({"type": "object", "properties": []}, {}, []),
        ({"properties": {"title": {"const": None}}}, {"title": None}, {"title": 1}),
        ({"pattern": r"^[\w-.]+$"}, "a-b.c", "a b"),
        ({"pattern": r"^{\p{L}{2,}}$"}, "{ab}", "{a}"),
        ({"pattern": r"\A(?P<year>\d{4})\Z"}, "2027", "20277"),
        ({"pattern": r"^\\Z$"}, "\\Z", "\\"),
    ],
)
def test_older_drafts_and_other_languages_patterns_are_enforced_as_they_were_meant(schema, fits, misfit):
    tool = strict(required(a=schema))
    assert tool.accepts(json.dumps({"a": fits}))
    assert not tool.accepts(json.dumps({"a": misfit}))
    assert tool.constraint


def test_only_strict_tools_that_are_new_are_left_to_compile():
    tool = Tool("f", json.dumps({"parameters": required(unseen={"type": "boolean"})}), strict=True)
    tools = [tool, Tool("loose", "{}")]
    assert uncompiled_size(tools) == len(tool.definition)
    compile_strict_tools({tool}, MARKUP, "<end>")
    assert uncompiled_size(tools) == 0
