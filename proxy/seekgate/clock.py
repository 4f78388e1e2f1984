"""The one clock. All timing hangs on it, so that no request or token needs a timer."""

import asyncio
from collections.abc import Callable


async def tick_every_second(tick: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(1)
        tick()
