import asyncio
import socket

import pytest

from seekgate_rewriters.types.engine import EngineRequest
from tests.proxy.engines.rig import PROFILE, discovered
from tests.support.engines import ScriptedEngine, open_stream, text_event


@pytest.mark.parametrize(("kind", "is_delayed"), [("vllm", True), ("tensorrt-llm", False)])
async def test_acknowledgements_are_delayed_only_where_no_token_waits_for_one(kind, is_delayed):
    engine = ScriptedEngine(PROFILE, kind)
    was_seen = asyncio.Event()
    quick_acks = []

    async def two_tokens(request):
        response = await open_stream(request)
        await response.write(text_event("One"))
        await was_seen.wait()
        await response.write(text_event(" two", "stop"))
        return response

    def tick_and_look(stream, _):
        if not was_seen.is_set():
            connection = stream.connection.transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            model.engine.backend.pool.tick()
            quick_acks.append(connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK))
            was_seen.set()

    async with discovered(engine) as model:
        engine.fault = two_tokens
        await model.engine.complete(EngineRequest(model.engine.greeting, 10), tick_and_look)
    assert quick_acks == [0 if is_delayed else 1]
