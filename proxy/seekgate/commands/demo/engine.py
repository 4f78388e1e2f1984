"""The demo's stand-in for an engine. It runs no model: it recites fixed V4.1 output, chosen by how the prompt ends."""

import asyncio
import json
from collections import deque
from pathlib import Path
from typing import Any

from aiohttp import web

from seekgate.commands.demo.script import PROFILE, scripted_output
from seekgate.inspector.details import shared_length
from seekgate.transport.listener import RequestHandler
from seekgate_rewriters import Tokenizer

MODEL = "scripted-demo"


def write_byte_tokenizer(folder: Path) -> None:
    """One token for each byte and each marker."""
    # Byte-level tokenizers spell a printable byte as itself, and each other byte as a character from 256 on.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    alphabet = [chr(code) for code in (*printable, *range(256, 256 + 256 - len(printable)))]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 256 + at, "content": text} | flags for at, text in enumerate(PROFILE.renderer.markers)],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {text: at for at, text in enumerate(alphabet)}, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def scripted_engine(folder: Path) -> RequestHandler:
    """The engine's request handler. It reports cached tokens as if it kept its last few prompts."""
    tokenizer = Tokenizer(folder / "tokenizer.json")
    recent_prompts: deque[str] = deque([""], maxlen=8)

    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if request.path == "/v1/completions":
            return await complete(request)
        if request.path != "/v1/models":
            raise web.HTTPNotFound
        card = {"id": MODEL, "owned_by": "vllm", "root": str(folder), "max_model_len": 1 << 20}
        return web.json_response({"data": [card]})

    async def complete(request: web.BaseRequest) -> web.StreamResponse:
        body = json.loads(await request.content.read())
        sent = body.get("prompt")
        prompt = tokenizer.decode(sent) if isinstance(sent, list) else str(sent)
        cached = prompt[: max(shared_length(prompt, recent) for recent in recent_prompts)]
        recent_prompts.append(prompt)
        text = scripted_output(prompt, wants_json="response_format" in body)
        for stop in body.get("stop") or ():
            text = text.partition(stop)[0]
        ids = list(tokenizer.encode_output(text))
        finish = "length" if len(ids) > body.get("max_tokens", len(ids)) else "stop"
        ids = ids[: body.get("max_tokens")]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(text: str, finish: str | None = None, **rest: Any) -> None:
            chunk = {"choices": [{"index": 0, "text": text, "finish_reason": finish}], **rest}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        for start in range(0, len(ids), 6):
            await send(tokenizer.decode(ids[start : start + 6]))
            await asyncio.sleep(0.01)
        usage = {
            "prompt_tokens": len(tokenizer.encode_output(prompt)),
            "prompt_tokens_details": {"cached_tokens": len(tokenizer.encode_output(cached))},
            "completion_tokens": len(ids),
        }
        await send("", finish, usage=usage)
        await response.write(b"data: [DONE]\n\n")
        return response

    return handle
