"""Short spellings of the pieces of Messages and Responses requests."""

from tests.support.apis import PARAMETERS


def says(role, *content):
    """One string stays a string. Anything else is a list of blocks."""
    plain = len(content) == 1 and isinstance(content[0], str)
    return {"role": role, "content": content[0] if plain else list(content)}


def text(words):
    return {"type": "text", "text": words}


def thought(words):
    return {"type": "thinking", "thinking": words, "signature": ""}


def tool(name, **fields):
    return {"name": name, "description": f"About {name}.", "input_schema": PARAMETERS, **fields}


def tool_use(call_id, name="weather", **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def tool_result(call_id, content, **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def reference(name):
    return {"type": "tool_reference", "tool_name": name}


def addition(name):
    return {"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}}


def document(words, **fields):
    return {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}, **fields}


IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}


def function(name, **fields):
    return {"type": "function", "name": name, "description": f"About {name}.", "parameters": PARAMETERS, **fields}


def namespace(name, *tools, description=""):
    return {"type": "namespace", "name": name, "description": description, "tools": list(tools)}


def reasoning(words):
    return {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": words}]}


def function_call(call_id, name="weather", arguments="{}", **fields):
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": arguments, **fields}


def function_output(call_id, output):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def search_output(call_id, *tools):
    return {"type": "tool_search_output", "call_id": call_id, "execution": "client", "tools": list(tools)}


SEARCH = {"type": "tool_search", "execution": "client", "description": "Finds tools.", "parameters": PARAMETERS}
PATCH = {"type": "custom", "name": "apply_patch", "description": "Edits files."}
