"""The soak's engine, as a process that can be killed. Its answer follows from the ticket in the prompt."""

import asyncio
import random
import re
import sys

import uvloop

from tests.stress.reciting import recite
from tests.support.engines import ScriptedEngine

PROFILE = "v4-0731"
_PAUSE = 0.3


def expected_parts(ticket):
    """The reasoning, the text and the call's argument for one request."""
    return f"I hold {ticket}.", f"答案 for {ticket} is 1 < 2.", f"notes/{ticket}.txt"


def model_output(ticket):
    reasoning, text, path = expected_parts(ticket)
    return (
        f'{reasoning}</think>{text}\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name="read">\n'
        f'<｜DSML｜parameter name="path" string="true">{path}</｜DSML｜parameter>\n'
        "</｜DSML｜invoke>\n</｜DSML｜tool_calls>"
    )


async def main(port):
    engine = ScriptedEngine(PROFILE)

    async def answer(request):
        seen = engine.requests.pop()
        engine.paths.clear()
        (ticket,) = re.findall(r"ticket-\d+", seen.prompt)
        # Reporting the whole prompt as cached lets the client check the input count against what arrived here.
        return await recite(request, model_output(ticket), random, pause=_PAUSE, cached_tokens=len(seen.ids))

    engine.port, engine.fault = port, answer
    # A spare is loaded ahead and listens when it is told to. When the soak's end closes the pipe, it exits.
    if await asyncio.to_thread(sys.stdin.readline):
        async with engine:
            await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    uvloop.run(main(int(sys.argv[1])))
