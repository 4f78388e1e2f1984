"""The command line."""

import argparse
import os
import platform
import shlex
import sys
from pathlib import Path

import uvloop

from benchmarks.race import race
from benchmarks.wide import wide

parser = argparse.ArgumentParser(
    "scripts/benchmark",
    description="Prints Markdown tables. Every answer is checked. Times are the front end's CPU time, "
    "except latencies, pauses and commands. Only ratios from one run mean anything.",
)
parser.add_argument("parts", nargs="*", metavar="race | wide", help="against Dynamo and SMG, or alone; default: both")
parser.add_argument("--chart", type=Path, metavar="SVG", help="where to write the race's chart")
parser.add_argument("--only", action="append", metavar="TEXT", help="the wide rows whose 'Table: row' holds this")
parser.add_argument("--rounds", type=int, help="figures are medians; default: 3 for race, 1 for wide")
parser.add_argument(
    "--seekgate",
    default=f"{shlex.quote(sys.executable)} -m seekgate",
    metavar="COMMAND",
    help="how to run seekgate, for instance under a profiler",
)
arguments = parser.parse_args()
parts = arguments.parts or ["race", "wide"]
if not {*parts} <= {"race", "wide"}:
    parser.error("the parts are race and wide")

print(f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}\n")
if "race" in parts:
    uvloop.run(race(arguments.seekgate, arguments.rounds or 3, arguments.chart))
if "wide" in parts:
    uvloop.run(wide(arguments.seekgate, arguments.rounds or 1, arguments.only or []))
