"""Starts a front end and its scripted engine, afresh for each measurement."""

import contextlib
import json
import shlex
import shutil
import sys
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from tokenizers.decoders import DecodeStream

from benchmarks import engine
from benchmarks.answers import SHORT, Script
from benchmarks.apis import MODEL
from benchmarks.client import Client
from benchmarks.models import DEEPSEEK_MARKUPS, V4, checkpoint_of, tokenizer_of
from benchmarks.processes import free_ports, require_alive, running, scratch_folder
from benchmarks.workloads import question
from tests.support.checkpoints import vision_checkpoint
from tests.support.proxy import eventually


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    """What is measured. Its commands may hold {python}, {model}, {port}, {spare_port} and {engine_port}."""

    command: str
    protocol: str = "completions"
    """One of `engine.PROTOCOLS`."""
    python: str = sys.executable
    model: str = V4
    """One of `models.MARKUPS`."""
    has_vision: bool = False
    other_commands: Sequence[str] = ()
    """Servers that it needs. Their time is not counted."""


def seekgate(program: str, model: str = V4) -> FrontEnd:
    command = program + " serve --backend http://127.0.0.1:{engine_port} --tokenizer {model} --port {port}"
    profile = model if model in DEEPSEEK_MARKUPS else "template"
    return FrontEnd(command=f"{command} --profile {profile}", model=model)


@contextlib.asynccontextmanager
async def serving(front_end: FrontEnd, *scripts: Script) -> AsyncIterator[Client]:
    """A client of the front end, once that has given its first right answer."""
    async with contextlib.AsyncExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        _write_model(scratch / MODEL, front_end)
        _write_scripts(scratch / engine.SCRIPTS_FILE, [SHORT, *scripts], front_end.model)
        ports = free_ports("port", "spare_port", "engine_port")
        names = ports | {"python": shlex.quote(front_end.python), "model": shlex.quote(str(scratch / MODEL))}

        for command in front_end.other_commands:
            stack.enter_context(running(command.format(**names), scratch))
        engine_command = f"{{python}} -m benchmarks.engine {front_end.protocol} {{model}} {{engine_port}}"
        engine_process = stack.enter_context(running(engine_command.format(**names), scratch))
        await eventually((scratch / engine.READY_FILE).exists)

        started = time.perf_counter()
        client = Client(
            process=stack.enter_context(running(front_end.command.format(**names), scratch)),
            session=await stack.enter_async_context(_session(ports["port"])),
            engine_process=engine_process,
            engine_session=await stack.enter_async_context(_session(ports["engine_port"])),
            model=front_end.model,
            ports=ports,
        )
        await eventually(lambda: _answers(client))
        client.start_up_seconds = time.perf_counter() - started
        yield client


def _session(port: str) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=aiohttp.TCPConnector(limit=0))


async def _answers(client: Client) -> bool:
    require_alive(client.process)
    with contextlib.suppress(aiohttp.ClientError):
        await client.cost([question(0)])
        return True
    return False


def _write_model(folder: Path, front_end: FrontEnd) -> None:
    model = front_end.model
    shutil.copytree(vision_checkpoint(model) if front_end.has_vision else checkpoint_of(model), folder)
    config_file = folder / "config.json"
    if not config_file.exists():
        config = {"max_position_embeddings": engine.CONTEXT, "bos_token_id": 0, "eos_token_id": engine.EOS}
        config_file.write_text(json.dumps(engine.ARCHITECTURE | config))


def _write_scripts(file: Path, scripts: Sequence[Script], model: str) -> None:
    tokenizer = tokenizer_of(model)
    written = {}
    for script in scripts:
        decoder = DecodeStream(skip_special_tokens=False)
        tokens = [(token, decoder.step(tokenizer, token) or "") for token in script.ids(model)]
        size = script.tokens_per_event
        events = [tokens[start : start + size] for start in range(0, len(tokens), size)]
        written[script.max_tokens] = {"interval": script.interval, "events": events}
    file.write_text(json.dumps(written))
