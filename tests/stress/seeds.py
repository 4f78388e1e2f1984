"""Realistic requests for the route fuzzer to start from, and model output to answer them with."""

CANARY = "canary-9f3b"  # in every prompt and key, and never in the log

_SCHEMA = {
    "type": "object",
    "properties": {"path": {"type": "string"}, "lines": {"type": "array", "items": {"type": "integer"}}},
    "required": ["path"],
}
_READ = {"name": "read", "description": "Reads a file.", "parameters": _SCHEMA}
_ARGUMENTS = '{"path": "a.txt", "lines": [1, 2]}'
_SAMPLING = {"temperature": 0.5, "top_p": 0.9, "top_k": 5, "priority": 1, "logit_bias": {"7": 1}}
_TEXT_FILE = "data:text/plain;base64,aGVsbG8="
_USER = {"role": "user", "content": f"Read a.txt, {CANARY}."}

_CHAT_HISTORY = [
    {"role": "system", "content": "Be brief."},
    _USER,
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "I should read it.",
        "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "read", "arguments": _ARGUMENTS}}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "hello"},
    {"role": "developer", "content": "Go on.", "tools": [{"function": _READ | {"name": "list"}, "namespace": "fs"}]},
    {
        "role": "user",
        "content": [
            {"type": "text", "text": "And these?"},
            {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
            {"type": "file", "file": {"filename": "b.txt", "file_data": _TEXT_FILE}},
        ],
    },
]
_CHAT_TOOLS = [{"type": "function", "function": _READ}]
_CHAT = [
    {"messages": [_USER], "n": 2, "stop": ["END"], "logprobs": True, "top_logprobs": 2, **_SAMPLING},
    {"messages": _CHAT_HISTORY, "tools": _CHAT_TOOLS, "reasoning_effort": "high", "parallel_tool_calls": False},
    {"messages": _CHAT_HISTORY, "tools": _CHAT_TOOLS, "tool_choice": {"type": "function", "function": _READ}},
    {
        "messages": [_USER],
        "response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": _SCHEMA}},
        "thinking": {"type": "enabled", "budget_tokens": 20},
        "stream_options": {"include_usage": True},
    },
    {
        "messages": [_USER, {"role": "assistant", "content": "It says", "prefix": True}],
        "chat_template_kwargs": {"thinking": True},
        "max_tokens": 50,
        "cache_salt": "tenant",
        "seed": 1,
    },
]

_MESSAGES_HISTORY = [
    _USER,
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "I should read it.", "signature": "s"},
            {"type": "tool_use", "id": "t1", "name": "read", "input": {"path": "a.txt"}},
        ],
    },
    {
        "role": "user",
        "content": [
            {
                "type": "tool_result",
                "tool_use_id": "t1",
                "is_error": True,
                "content": [{"type": "text", "text": "No."}, {"type": "tool_reference", "tool_name": "list"}],
            },
            {"type": "document", "title": "b", "source": {"type": "text", "media_type": "text/plain", "data": "b"}},
            {"type": "search_result", "source": "c", "title": "c", "content": [{"type": "text", "text": "c"}]},
        ],
    },
]
_MESSAGES_TOOLS = [{"name": "read", "input_schema": _SCHEMA}, {"name": "list", "defer_loading": True}]
_MESSAGES = [
    {"messages": [_USER], "system": [{"type": "text", "text": "Be brief."}], "stop_sequences": ["END"], **_SAMPLING},
    {"messages": _MESSAGES_HISTORY, "tools": _MESSAGES_TOOLS, "thinking": {"type": "adaptive"}, "max_tokens": 900},
    {"messages": _MESSAGES_HISTORY, "tools": _MESSAGES_TOOLS, "tool_choice": {"type": "tool", "name": "read"}},
    {"messages": [_USER], "output_config": {"effort": "max", "format": {"type": "json_schema", "schema": _SCHEMA}}},
]

_ITEMS = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": CANARY}]},
    {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "I should read it."}]},
    {"type": "function_call", "call_id": "c1", "name": "read", "arguments": _ARGUMENTS},
    {"type": "custom_tool_call", "call_id": "c2", "name": "patch", "input": "*** Begin Patch"},
    {"type": "function_call_output", "call_id": "c1", "output": "hello"},
    {"type": "custom_tool_call_output", "call_id": "c2", "output": [{"type": "input_file", "file_data": _TEXT_FILE}]},
    {"type": "tool_search_call", "call_id": "c3", "arguments": {"query": "list"}},
    {"type": "tool_search_output", "call_id": "c3", "tools": [_READ | {"name": "list"}]},
]
_RESPONSES_TOOLS = [
    {"type": "function", **_READ},
    {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: /.+/"}},
    {"type": "namespace", "name": "fs", "description": "Files.", "tools": [_READ | {"defer_loading": True}]},
    {"type": "tool_search", "execution": "client", "parameters": _SCHEMA},
    {"type": "web_search"},
]
_RESPONSES = [
    {"input": CANARY, "instructions": "Be brief.", "metadata": {"a": "b"}, "top_logprobs": 1, **_SAMPLING},
    {"input": _ITEMS, "tools": _RESPONSES_TOOLS, "reasoning": {"effort": "low"}, "max_output_tokens": 900},
    {
        "input": _ITEMS,
        "tools": _RESPONSES_TOOLS,
        "tool_choice": {"type": "allowed_tools", "tools": [{"type": "custom", "name": "patch"}]},
    },
    {"input": [_USER], "tools": _RESPONSES_TOOLS, "text": {"format": {"type": "json_schema", "schema": _SCHEMA}}},
]

# Each route with the API whose errors it gives, and its requests.
ROUTES = {
    "/v1/chat/completions": ("chat", _CHAT),
    "/v1/chat/completions/render": ("chat", _CHAT),
    "/v1/messages": ("messages", _MESSAGES),
    "/v1/messages/count_tokens": ("messages", _MESSAGES),
    "/v1/responses": ("responses", _RESPONSES),
    "/v1/responses/input_tokens": ("responses", _RESPONSES),
    "/v1/completions": ("chat", [{"prompt": CANARY, "max_tokens": 5}, {"prompt": [1, 2, 3]}]),
}
OTHER_PATHS = ["/v1/models", "/v1/models?client_version=1", "/healthz", "/readyz", "/metrics", "/", "/v1/messages/x"]

OUTPUTS = [
    "",
    "Plain words. END of it.",
    '{"path": "a.txt"}',
    "Let me see.</think>Done.",
    'See.</think>\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read">\n<｜DSML｜parameter name="path" string="true">a'
    "</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
    '<｜DSML｜invoke name="patch">\n<｜DSML｜parameter name="input" string="false">[1</｜DSML｜parameter>\n',
    '<｜DSML｜ calls>\n<｜DSML｜ invoke name="tool_search">\n</｜DSML｜ invoke>\n</｜DSML｜ calls>',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path": "a"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    '<｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n{"path": "a"}\n```<｜tool▁call▁end｜>',
]
