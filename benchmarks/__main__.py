"""The command line."""

import argparse
import os
import platform
import shlex
import sys

import uvloop

from benchmarks.hop import hop
from benchmarks.race import race
from benchmarks.report import Report
from benchmarks.wide import wide

parser = argparse.ArgumentParser(
    "scripts/benchmark",
    description="Prints Markdown tables. Every answer is checked. docs/performance.md gives the method.",
)
parser.add_argument(
    "part",
    choices=["hop", "race", "wide"],
    help="hop: against real vLLM's own chat route; race: against Dynamo and SMG; wide: seekgate alone",
)
parser.add_argument(
    "--only",
    action="append",
    default=[],
    metavar="TEXT",
    help="for race and wide, only the rows whose 'Table: row' holds this text; may be repeated",
)
parser.add_argument("--rounds", type=int, help="figures are medians; default: 3 for race, otherwise 1")
parser.add_argument("--update-docs", action="store_true", help="also put the tables and the chart into docs/")
parser.add_argument(
    "--seekgate",
    default=f"{shlex.quote(sys.executable)} -m seekgate",
    metavar="COMMAND",
    help="how to run seekgate, for instance under a profiler",
)
arguments = parser.parse_args()
report = Report(updates_manual=arguments.update_docs)

print(f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}\n")
match arguments.part:
    case "hop":
        uvloop.run(hop(arguments.seekgate, arguments.rounds or 1, report))
    case "race":
        uvloop.run(race(arguments.seekgate, arguments.rounds or 3, arguments.only, report))
    case "wide":
        uvloop.run(wide(arguments.seekgate, arguments.rounds or 1, arguments.only, report))
