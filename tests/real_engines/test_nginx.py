"""The proxy with a real nginx on each side of it, both on nginx's default settings."""

import asyncio
import contextlib
import json

import aiohttp
import pytest

from tests.support.checkpoints import checkpoint
from tests.support.engines import ScriptedEngine, open_stream, text_event
from tests.support.proxy import eventually, free_port, running_proxy
from tests.support.real_engines import TOOLS

pytestmark = pytest.mark.engines

CONFIG = """
daemon off;
master_process off;
user root root;  # the default group may not exist, and any other user ignores this
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {{ listen 127.0.0.1:{port}; location / {{ proxy_pass {upstream}; }} }}
}}
"""


@contextlib.asynccontextmanager
async def nginx(folder, upstream):
    port = free_port()
    folder.mkdir()
    (folder / "nginx.conf").write_text(CONFIG.format(port=port, upstream=upstream))
    command = TOOLS / "nginx/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"
    process = await asyncio.create_subprocess_exec(*command, env={})
    try:
        # It writes the file once it listens.
        await eventually(lambda: (folder / "nginx.pid").exists() or process.returncode is not None)
        assert process.returncode is None
        yield f"http://127.0.0.1:{port}"
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


@pytest.fixture(scope="module")
async def chain(tmp_path_factory):
    """Client, nginx, proxy, nginx, engine."""
    folder = tmp_path_factory.mktemp("nginx")
    flags = "--profile", "v3.2", "--tokenizer", checkpoint("v3.2")
    async with (
        ScriptedEngine("v3.2") as engine,
        nginx(folder / "behind", engine.url) as backend,
        running_proxy("--backend", backend, *flags) as proxy,
        nginx(folder / "in-front", proxy.url) as url,
        aiohttp.ClientSession(url) as http,
    ):
        yield http, engine


def ask(http, text, **options):
    return http.post("/v1/chat/completions", json={"messages": [{"role": "user", "content": text}], **options})


async def test_a_reply_passes_through(chain):
    http, engine = chain
    engine.reset()
    engine.script = "Parrot 🦜. " * 500
    async with ask(http, "Hello") as response:
        assert (await response.json())["choices"][0]["message"]["content"] == engine.script


async def test_tokens_are_not_held_back_in_front_and_leaving_stops_the_engine(chain):
    async def begin_and_stall(request):
        response = await open_stream(request, {"X-Accel-Buffering": "no"})
        await response.write(text_event("Begun"))
        await asyncio.Future()

    http, engine = chain
    engine.reset()
    engine.fault = begin_and_stall
    async with asyncio.timeout(30):
        async with ask(http, "Hello", stream=True) as response:
            await response.content.readuntil(b"Begun")
        await engine.aborted.wait()


@pytest.mark.parametrize("stream", [True, False])
async def test_ids_past_the_inner_limit_are_a_413_that_names_the_cause(chain, stream):
    http, engine = chain
    engine.reset()
    # 0.9 MB of text is within nginx's 1 MiB, and its ids are not.
    async with ask(http, " la" * 300_000, stream=stream) as response:
        assert response.status == 413
        assert "client_max_body_size" in json.loads(await response.text())["error"]["message"]
    async with ask(http, "Hello") as response:
        assert response.status == 200
