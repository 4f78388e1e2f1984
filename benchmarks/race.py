"""The same work on seekgate, Dynamo and SMG. The peers have their tokenizer caches on, and Dynamo uses fastokens."""

from functools import partial
from pathlib import Path

from benchmarks import measures
from benchmarks.answers import Recital
from benchmarks.chart import Bar, draw
from benchmarks.harness import ROOT, FrontEnd, seekgate, serving
from benchmarks.routes import Generate
from benchmarks.tables import Figures, markdown, medians, number

_LONG = Recital(500, 500, 500)
_PYTHON = str(ROOT / ".tools/peers/bin/python")
_CACHE_BYTES = 256 << 20
_PEERS = {
    "Dynamo": FrontEnd(
        f"env DYN_TOKENIZER_CACHE=1 DYN_TOKENIZER_CACHE_BYTES={_CACHE_BYTES} {{python}} -m dynamo.frontend"
        " --discovery-backend file --http-host 127.0.0.1 --http-port {port} --tokenizer fastokens",
        "dynamo",
        _PYTHON,
    ),
    "SMG": FrontEnd(
        "{python} -m smg launch --host 127.0.0.1 --port {port} --prometheus-host 127.0.0.1"
        " --prometheus-port {spare_port} --worker-urls grpc://127.0.0.1:{engine_port} --model-path {model}"
        " --policy round_robin --log-level warn --tool-call-parser deepseek_v4 --reasoning-parser deepseek_v4"
        f" --tokenizer-cache-enable-l1 --tokenizer-cache-l1-max-memory {_CACHE_BYTES}",
        "grpc",
        _PYTHON,
    ),
}
_LABELS = {
    "turn_ms": ("Next turn, 120k tokens", "ms of CPU"),
    "turn_latency_ms": ("Latency of that turn", "ms"),
    "cold_ms": ("New conversation", "ms of CPU"),
    "small_us": ("Small request", "µs of CPU"),
    "token_us": ("Streamed token", "µs of CPU"),
    "rss_mb": ("Resident memory", "MB"),
}


async def race(program: str, rounds: int, chart: Path | None) -> None:
    entrants = _PEERS | {"seekgate": seekgate(program)}
    rows = await medians({name: partial(_measure, entrant) for name, entrant in entrants.items()}, rounds)
    lead, bars = {}, []
    for figure, ours in rows["seekgate"].items():
        best, peer = min((rows[name][figure], name) for name in _PEERS)
        label, unit = _LABELS[figure]
        lead[figure] = best / ours
        bars.append(Bar(label, f"{number(ours)} {unit}; {peer} {number(best)}", best / ours))
    note = f"Tuned peers, the same requests and the same scripted engine. Rounds: {rounds}; medians."
    print(markdown("Race", note, rows | {"best peer / seekgate": lead}), flush=True)
    if chart:
        chart.write_text(draw("Best tuned peer ÷ seekgate", "Longer is better", bars), "utf-8")


async def _measure(front_end: FrontEnd) -> Figures:
    async with serving(front_end, _LONG) as client:
        agents = await measures.agent_sessions(client)
        return {
            "turn_ms": agents.turn.cpu_ms,
            "turn_latency_ms": agents.turn.latency_ms,
            "cold_ms": agents.cold.cpu_ms,
            "small_us": await measures.small_us(client),
            "token_us": await measures.token_us(client, Generate(recital=_LONG)),
            "rss_mb": client.resident_mb(),
        }
