"""An engine's reply without the strict double's checks and tokenizing, which would use up the machine."""

import asyncio
from itertools import pairwise

from tests.support.engines import DONE, open_stream, sse, text_event


async def stream_text(request, text, random, finish):
    """Streams `text` in up to six pieces, cut anywhere, and reports a token for each character."""
    response = await open_stream(request)
    cuts = sorted({0, len(text), *(random.randint(0, len(text)) for _ in range(5))})
    for start, end in pairwise(cuts):
        await response.write(text_event(text[start:end]))
        await asyncio.sleep(0)
    usage = {"completion_tokens": len(text)}
    await response.write(text_event("", finish) + sse({"choices": [], "usage": usage}) + DONE)
    return response
