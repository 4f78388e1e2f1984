"""An engine's reply without the strict double's checks and tokenizing, which would use up the machine."""

import asyncio
from itertools import pairwise

from tests.support.engines import DONE, open_stream, sse, text_event


async def recite(request, text, random, *, pause=0, finish="stop", cached_tokens=0):
    """Streams `text` in up to six pieces, cut anywhere, and reports a token for each character."""
    response = await open_stream(request)
    cuts = sorted({0, len(text), *(random.randint(0, len(text)) for _ in range(5))})
    for start, end in pairwise(cuts):
        await response.write(text_event(text[start:end]))
        await asyncio.sleep(pause)
    usage = {"completion_tokens": len(text), "prompt_tokens_details": {"cached_tokens": cached_tokens}}
    await response.write(text_event("", finish) + sse({"choices": [], "usage": usage}) + DONE)
    return response
