"""The clock of the timeouts and keep-alives, so that no request or token needs a timer of its own."""

import asyncio
from collections.abc import Callable


async def tick_every_second(tick: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(1)
        tick()
