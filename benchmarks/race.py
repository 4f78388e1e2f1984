"""The same work on seekgate, Dynamo and SMG. The peers have their tokenizer caches on, and Dynamo uses fastokens."""

from collections.abc import Sequence
from functools import partial

from benchmarks import measures
from benchmarks.answers import Script
from benchmarks.capacity import capacity
from benchmarks.chart import Bar, draw
from benchmarks.harness import FrontEnd, seekgate, serving
from benchmarks.processes import TOOLS
from benchmarks.report import Report
from benchmarks.routes import Generate
from benchmarks.tables import Figures, choose_rows, markdown, medians, number

_RACE = "The race"
_CAPACITY = "What one core can carry"
_LONG = Script(reasoning=500, text=500, argument=500)
_PYTHON = str(TOOLS / "peers/bin/python")
_CACHE_BYTES = 256 << 20
_PEERS = {
    "Dynamo": FrontEnd(
        command=f"env DYN_TOKENIZER_CACHE=1 DYN_TOKENIZER_CACHE_BYTES={_CACHE_BYTES} {{python}} -m dynamo.frontend"
        " --discovery-backend file --http-host 127.0.0.1 --http-port {port} --tokenizer fastokens",
        protocol="dynamo",
        python=_PYTHON,
    ),
    "SMG": FrontEnd(
        command="{python} -m smg launch --host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1"
        " --prometheus-port {spare_port} --worker-urls grpc://127.0.0.1:{engine_port} --model-path {model}"
        " --policy round_robin --log-level warn --tool-call-parser deepseek_v4 --reasoning-parser deepseek_v4"
        f" --tokenizer-cache-enable-l1 --tokenizer-cache-l1-max-memory {_CACHE_BYTES}",
        protocol="grpc",
        python=_PYTHON,
    ),
}


async def race(program: str, rounds: int, only: Sequence[str], report: Report) -> None:
    entrants = _PEERS | {"seekgate": seekgate(program)}
    chosen = choose_rows({_RACE: entrants, _CAPACITY: entrants}, only)
    if racing := chosen.get(_RACE):
        rows = await medians({name: partial(_measure, entrants[name]) for name in racing}, rounds)
        if len(rows) == len(entrants):
            bars = {heading: _lead(heading, rows) for heading in rows["seekgate"]}
            leads = {heading: f"{bar.ratio:.2f}x" for heading, bar in bars.items()}
            rows["Best peer ÷ seekgate"] = leads
            report.add_chart(draw("Best tuned peer ÷ seekgate", "Longer is better", list(bars.values())))
        report.add_table(_RACE, markdown("Front end", rows))
    if carrying := chosen.get(_CAPACITY):
        report.add_table(_CAPACITY, markdown("Front end", {name: await capacity(entrants[name]) for name in carrying}))


def _lead(heading: str, rows: dict[str, Figures]) -> Bar:
    label, unit = heading.split(", ")
    peer = min(_PEERS, key=lambda name: rows[name][heading])
    ours = rows["seekgate"][heading]
    theirs = rows[peer][heading]
    return Bar(label, f"{number(ours)} {unit}; {peer} {number(theirs)}", theirs / ours)


async def _measure(front_end: FrontEnd) -> Figures:
    async with serving(front_end, _LONG) as client:
        agents = await measures.agent_sessions(client)
        return {
            measures.TURN: agents.turn.cpu_ms,
            measures.TURN_LATENCY: agents.turn.latency_ms,
            measures.COLD: agents.cold.cpu_ms,
            measures.SMALL: await measures.small_us(client),
            measures.TOKEN: await measures.token_us(client, Generate(script=_LONG)),
            measures.MEMORY: client.resident_mb(),
        }
