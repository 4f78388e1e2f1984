"""The soak's engine, as a process that can be killed. Its answer follows from the ticket in the prompt.

It keeps a ledger of its own: a line of ticket, input tokens and output tokens so far, for each event that it sends.
"""

import asyncio
import os
import random
import re
import sys
from itertools import pairwise

import uvloop

from tests.support.dsml import Dsml
from tests.support.engines import DONE, ScriptedEngine, open_stream, sse, text_event

PROFILE = "v4-0731"
_PAUSE = 0.3


def expected_parts(ticket):
    """The reasoning, the text and the call's argument for one request."""
    return f"I hold {ticket}.", f"答案 for {ticket} is 1 < 2.", f"notes/{ticket}.txt"


def model_output(ticket):
    reasoning, text, path = expected_parts(ticket)
    return f"{reasoning}</think>{text}" + Dsml(PROFILE).calls(("read", {"path": path}))


async def main(port, ledger_file):
    engine = ScriptedEngine(PROFILE)
    ledger = os.open(ledger_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    async def answer(request):
        seen = engine.requests.pop()
        engine.paths.clear()
        (ticket,) = re.findall(r"ticket-\d+", seen.prompt)
        output = model_output(ticket)
        starts = [start for start, _ in engine.tokenizer.encode(output).offsets] + [len(output)]
        tokens = len(starts) - 1
        cuts = sorted({0, tokens, *(random.randint(0, tokens) for _ in range(5))})

        def enter(written):
            # Each entry is written before its tokens, and so outlives a kill.
            os.write(ledger, f"{ticket} {len(seen.ids)} {written}\n".encode())

        enter(0)
        response = await open_stream(request)
        for first, last in pairwise(cuts):
            enter(last)
            await response.write(text_event(output[starts[first] : starts[last]]))
            await asyncio.sleep(_PAUSE)
        usage = {"completion_tokens": tokens, "prompt_tokens_details": {"cached_tokens": len(seen.ids)}}
        await response.write(text_event("", "stop") + sse({"choices": [], "usage": usage}) + DONE)
        return response

    engine.port, engine.fault = port, answer
    # A spare is loaded ahead and listens when it is told to. When the soak's end closes the pipe, it exits.
    if await asyncio.to_thread(sys.stdin.readline):
        async with engine:
            await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1]), sys.argv[2]))
