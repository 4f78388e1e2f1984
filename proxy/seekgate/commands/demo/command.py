"""`seekgate demo`: the real proxy in front of a scripted engine."""

import asyncio
import contextlib
import json
import shlex
import tempfile
from pathlib import Path
from typing import Any

import aiohttp
from rich.console import Console

from seekgate.commands.demo.engine import MODEL, scripted_engine, write_byte_tokenizer
from seekgate.commands.demo.script import FOLLOW_UP, PROFILE, TOOL, scripted_output
from seekgate.commands.render import show_prompt
from seekgate.inspector.app import inspecting
from seekgate.server.lifecycle import running, serve_until_signal
from seekgate.settings.schema import Settings
from seekgate.transport.listener import listening
from seekgate_rewriters import APIS, Cache, Defaults, make_plan

_HOST = "127.0.0.1"
_CHAT = APIS["chat"]
_FIRST_REQUEST: dict[str, Any] = {
    "model": MODEL,
    "messages": [
        {"role": "developer", "content": "You are a travel assistant. It is 09:41."},
        {"role": "user", "content": "What is the weather in Hangzhou?"},
    ],
    "tools": [{"type": "function", "function": {"name": TOOL, "parameters": {"type": "object"}}}],
}


async def demo(port: int) -> None:
    async with contextlib.AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        write_byte_tokenizer(folder)
        engine_port = await stack.enter_async_context(listening(scripted_engine(folder), _HOST, 0))
        settings = Settings(backend=f"http://{_HOST}:{engine_port}", profile=PROFILE.name, port=port)
        app, port = await stack.enter_async_context(running(settings))
        inspector_port = await stack.enter_async_context(inspecting(app.telemetry, _HOST, 0))
        while not app.models.all[0].is_up:
            await asyncio.sleep(0.02)
        url = f"http://{_HOST}:{port}"
        first_reply = await _hold_conversation(url)
        _explain(first_reply, url, inspector_url=f"http://{_HOST}:{inspector_port}")
        await serve_until_signal(app)


async def _hold_conversation(url: str) -> dict[str, Any]:
    """Plays an agent for three turns, and returns the first reply. In the last turn its clock breaks the prefix."""
    messages = list(_FIRST_REQUEST["messages"])

    async def ask(request_id: str) -> dict[str, Any]:
        body = _FIRST_REQUEST | {"messages": messages}
        headers = {"X-Request-Id": request_id, "X-Session-Id": "demo"}
        async with aiohttp.request(
            "POST", url + _CHAT.path, json=body, headers=headers, raise_for_status=True
        ) as reply:
            message: dict[str, Any] = (await reply.json())["choices"][0]["message"]
        messages.append(message)
        return message

    first_reply = await ask("demo-turn-1")
    messages.append({"role": "tool", "tool_call_id": first_reply["tool_calls"][0]["id"], "content": "Sunny, 24 °C"})
    await ask("demo-turn-2")
    messages[0] = {"role": "developer", "content": "You are a travel assistant. It is 09:42."}
    messages.append({"role": "user", "content": FOLLOW_UP})
    await ask("demo-turn-3")
    return first_reply


def _explain(first_reply: dict[str, Any], url: str, inspector_url: str) -> None:
    console = Console(highlight=False, soft_wrap=True)
    body = json.dumps(_FIRST_REQUEST)
    pieces = make_plan(_CHAT.read(body.encode(), Cache(0)), PROFILE, Defaults()).pieces()
    console.print("The proxy is real. [bold]The engine is scripted:[/] no model runs, and a token is one byte.\n")
    console.rule("1. An agent sends a developer message and a tool", align="left")
    console.print_json(data=_FIRST_REQUEST["messages"], indent=None)
    console.rule(f"2. seekgate renders the {PROFILE.name} prompt, and sends it as token ids", align="left")
    show_prompt(console, pieces)
    console.rule("3. The scripted engine writes", align="left")
    console.print(scripted_output("".join(pieces), wants_json=False), markup=False)
    console.rule("4. The agent gets", align="left")
    console.print_json(data=first_reply)
    console.rule(f"Serving on {url} until Ctrl-C", align="left")
    console.print(f"The agent took two more turns, and one missed the cache. The inspector shows why: {inspector_url}")
    console.print("To send a request yourself:")
    console.print(f"curl {url}{_CHAT.path} -H 'Content-Type: application/json' -d {shlex.quote(body)}", markup=False)
