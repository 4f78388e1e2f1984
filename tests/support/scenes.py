"""Engine behaviour and client moves that several test files need."""

import asyncio
import contextlib
from itertools import product

from yarl import URL

from tests.support.client import PATHS, ask
from tests.support.engines import DONE, open_stream, text_event

PROFILE = "v3.2"  # does not think unless it is asked to
ANSWER = "Hello there, all is well."
EVERY_WAY = list(product(PATHS, (False, True)))


def ask_every_way(proxy, **fields):
    """Starts a request on each API, whole and streamed. Await it for the replies, in the order of `EVERY_WAY`."""
    return asyncio.gather(*(ask(proxy, api, stream=stream, **fields) for api, stream in EVERY_WAY))


def hold(engine, after=""):
    """Makes the engine send `after` and wait. Setting the returned event lets it finish with "end"."""
    release = asyncio.Event()

    async def answer(request):
        response = await open_stream(request)
        if after:
            await response.write(text_event(after))
        await release.wait()
        await response.write(text_event("end", "stop") + DONE)
        return response

    engine.fault = answer
    return release


def answer_at_length(engine):
    """Makes the engine's answer longer than the socket buffers hold, and returns it."""
    piece = "word." * 200_000

    async def answer(request):
        response = await open_stream(request)
        await response.write(text_event(piece) * 16 + text_event("", "stop") + DONE)
        return response

    engine.fault = answer
    return piece * 16


async def in_chunks(data):
    for start in range(0, len(data), 1 << 16):
        yield data[start : start + (1 << 16)]


@contextlib.asynccontextmanager
async def raw_request(proxy, data):
    """Sends these bytes on a connection of its own, and yields its reader."""
    address = URL(proxy.url)
    reader, writer = await asyncio.open_connection(address.host, address.port)
    with contextlib.closing(writer):
        writer.write(data)
        async with asyncio.timeout(60):
            yield reader
