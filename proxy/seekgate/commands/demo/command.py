"""`seekgate demo`: the real proxy in front of a scripted engine."""

import asyncio
import json
import shlex
import tempfile
from pathlib import Path

import aiohttp
from rich.console import Console

from seekgate.commands.demo.engine import MODEL, scripted_engine, write_byte_tokenizer
from seekgate.commands.demo.script import PROFILE, TOOL, scripted_output
from seekgate.commands.render import show_prompt
from seekgate.server.lifecycle import running, serve_until_signal
from seekgate.settings.schema import Settings
from seekgate.transport.listener import listening
from seekgate_rewriters import APIS, Cache, Defaults, make_plan

_REQUEST = {
    "model": MODEL,
    "messages": [
        {"role": "developer", "content": "You are a travel assistant."},
        {"role": "user", "content": "What is the weather in Hangzhou?"},
    ],
    "tools": [{"type": "function", "function": {"name": TOOL, "parameters": {"type": "object"}}}],
}


async def demo(port: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_byte_tokenizer(Path(folder))
        async with listening(scripted_engine(Path(folder)), "127.0.0.1", 0) as engine_port:
            settings = Settings(backend=f"http://127.0.0.1:{engine_port}", profile=PROFILE.name, port=port)
            async with running(settings) as (app, port):
                while not app.models.all[0].is_up:
                    await asyncio.sleep(0.02)
                await _show_one_request(f"http://127.0.0.1:{port}")
                await serve_until_signal(app)


async def _show_one_request(url: str) -> None:
    console, body, endpoint = Console(highlight=False, soft_wrap=True), json.dumps(_REQUEST), url + APIS["chat"].path
    async with aiohttp.request("POST", endpoint, json=_REQUEST, raise_for_status=True) as response:
        reply = await response.json()
    pieces = make_plan(APIS["chat"].read(body.encode(), Cache(0)), PROFILE, Defaults()).pieces()
    console.print("The proxy is real. [bold]The engine is scripted:[/] no model runs, and a token is one byte.\n")
    console.rule("1. An agent sends a developer message and a tool", align="left")
    console.print_json(data=_REQUEST["messages"], indent=None)
    console.rule(f"2. seekgate renders the {PROFILE.name} prompt, and sends it as token ids", align="left")
    show_prompt(console, pieces)
    console.rule("3. The scripted engine writes", align="left")
    console.print(scripted_output("".join(pieces), wants_json=False), markup=False)
    console.rule("4. The agent gets", align="left")
    console.print_json(data=reply["choices"][0]["message"])
    console.rule(f"Serving on {url} until Ctrl-C. Try:", align="left")
    console.print(f"curl {endpoint} -H 'Content-Type: application/json' -d {shlex.quote(body)}", markup=False)
