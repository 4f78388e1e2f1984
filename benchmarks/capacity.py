"""What one core can carry: the most tokens a second at which the slowest 1% of them is delayed by under 50 ms."""

import asyncio
import contextlib
import math
import os
import statistics
import sys
import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

import psutil

from benchmarks.answers import Script
from benchmarks.client import Client, Reply, post
from benchmarks.harness import FrontEnd, serving
from benchmarks.measures import small_us
from benchmarks.models import tokenizer_of
from benchmarks.processes import cpu_seconds
from benchmarks.routes import Generate
from benchmarks.tables import Cells
from benchmarks.texts import plain_words
from benchmarks.workloads import question

_ALLOWED_DELAY = 0.05
_SCRIPT = Script(reasoning=1300, source=plain_words)
_ROUTE = Generate(script=_SCRIPT)
_FEWEST_STREAMS = 125
_MOST_STREAMS = 2000
_TRIALS = 6
_ONE_TIMED_IN = 10
# In seconds. The streams start during the ramp, and all of them run from then until the window closes.
_RAMP = 1.5
_WINDOW_OPENS = 2
_WINDOW_CLOSES = 4
_FULLY_BUSY = 0.9


@dataclass(frozen=True, kw_only=True)
class _Trial:
    streams: int
    delay: float
    """That 1% of the tokens exceed."""
    front_end_load: float
    """As a share of one core."""
    engine_load: float
    """The engine's and the load generator's together."""

    @property
    def tokens_a_second(self) -> float:
        return self.streams / _SCRIPT.interval


async def capacity(front_end: FrontEnd) -> Cells:
    with _reserved_core() as core:
        async with serving(replace(front_end, command=f"taskset -c {core} {front_end.command}"), _SCRIPT) as client:
            await small_us(client, requests=100)
            trials = await _bisect(client)
    carried = [trial for trial in trials if trial.delay < _ALLOWED_DELAY]
    too_late = [trial for trial in trials if trial.delay >= _ALLOWED_DELAY]
    if not carried:
        return {"Tokens a second": f"under {too_late[-1].tokens_a_second:,.0f}"}
    best = carried[-1]
    return {
        "Tokens a second": best.tokens_a_second,
        "Delay of the slowest 1%, ms": best.delay * 1e3,
        "Its core in use, %": best.front_end_load * 100,
        "Tokens for a second of its CPU": best.tokens_a_second / best.front_end_load,
        "What set the limit": _bottleneck(too_late[-1]) if too_late else "the end of the search",
    }


@contextlib.contextmanager
def _reserved_core() -> Iterator[int]:
    """This process, and those that it starts, keep off that core."""
    cores = os.sched_getaffinity(0)
    reserved = max(cores)
    os.sched_setaffinity(0, cores - {reserved})
    try:
        yield reserved
    finally:
        os.sched_setaffinity(0, cores)


async def _bisect(client: Client) -> list[_Trial]:
    low = _FEWEST_STREAMS
    high = _MOST_STREAMS
    trials = []
    for _ in range(_TRIALS):
        trial = await _run_trial(client, streams=round(math.sqrt(low * high)))
        print(f"{trial.streams} streams: {trial.delay * 1e3:.0f} ms late", file=sys.stderr)
        trials.append(trial)
        if trial.delay < _ALLOWED_DELAY:
            low = trial.streams
        else:
            high = trial.streams
    return trials


def _bottleneck(trial: _Trial) -> str:
    if trial.front_end_load >= min(_FULLY_BUSY, trial.engine_load):
        return "the front end"
    return "the scripted engine"


async def _run_trial(client: Client, streams: int) -> _Trial:
    conversation = question(0)
    body = _ROUTE.body(conversation)
    window_closed = asyncio.Event()
    started = time.perf_counter()

    async def run_stream(number: int) -> Reply:
        await asyncio.sleep(_RAMP * number / streams)
        is_timed = number % _ONE_TIMED_IN == 0
        return await post(client.session, _ROUTE.path, body, read_after=None if is_timed else window_closed.wait)

    running = asyncio.gather(*map(run_stream, range(streams)))
    await asyncio.sleep(_WINDOW_OPENS)
    opened = time.perf_counter()
    front_end_before = client.cpu_seconds()
    engine_before = cpu_seconds(client.engine_process, psutil.Process())
    await asyncio.sleep(_WINDOW_CLOSES - _WINDOW_OPENS)
    seconds = time.perf_counter() - opened
    front_end_load = (client.cpu_seconds() - front_end_before) / seconds
    engine_load = (cpu_seconds(client.engine_process, psutil.Process()) - engine_before) / seconds
    await asyncio.sleep(2 * _ALLOWED_DELAY)  # for the window's last tokens
    window_closed.set()

    replies = await running
    for reply in replies:
        _ROUTE.check(reply.body, conversation, client.model)
    token_ends = _reasoning_token_ends(client.model)
    delays = [delay for reply in replies[::_ONE_TIMED_IN] for delay in window_delays(reply, token_ends, started)]
    delay = statistics.quantiles(delays, n=100)[-1]
    return _Trial(streams=streams, delay=delay, front_end_load=front_end_load, engine_load=engine_load)


def _reasoning_token_ends(model: str) -> list[int]:
    return [end for _, end in tokenizer_of(model).encode(_SCRIPT.answer(model).reasoning).offsets]


def window_delays(reply: Reply, token_ends: list[int], trial_started: float) -> list[float]:
    """How late each token came that was due in the window.

    The engine writes one token in each step, so the stream's most punctual token tells when all the others were due.
    """
    arrivals = reply.reasoning_arrivals()
    characters = [arrival.characters for arrival in arrivals]
    times = [arrivals[bisect_left(characters, end)].time - trial_started for end in token_ends]
    # A stream that begins inside the window is late by that much.
    first_due = min(_WINDOW_OPENS, *(arrived - step * _SCRIPT.interval for step, arrived in enumerate(times)))
    due_times = (first_due + step * _SCRIPT.interval for step in range(len(times)))
    return [
        arrived - due for arrived, due in zip(times, due_times, strict=True) if _WINDOW_OPENS <= due < _WINDOW_CLOSES
    ]
