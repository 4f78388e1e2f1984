"""Rows of figures: measured in rounds, and written as Markdown."""

import gc
import statistics
import sys
from collections.abc import Awaitable, Callable, Mapping

Figures = dict[str, float]
Measure = Callable[[], Awaitable[Figures]]


async def medians(rows: Mapping[str, Measure], rounds: int) -> dict[str, Figures]:
    """The rows take turns, so that a drift in the machine's speed touches them all."""
    runs: dict[str, list[Figures]] = {name: [] for name in rows}
    for number in range(1, rounds + 1):
        for name, measure in rows.items():
            print(f"round {number}: {name}", file=sys.stderr)
            # A collection in this process would pass for a pause of the front end.
            gc.disable()
            runs[name].append(await measure())
            gc.enable()
            gc.collect()
    return {
        name: {figure: statistics.median(run[figure] for run in found) for figure in found[0]}
        for name, found in runs.items()
    }


def markdown(title: str, note: str, rows: Mapping[str, Figures], baseline: str | None = None) -> str:
    """With a baseline among the rows, every other row also shows its ratio to that one."""
    columns = list(dict.fromkeys(column for figures in rows.values() for column in figures))
    base = rows.get(baseline or "", {})

    def cell(name: str, column: str) -> str:
        if column not in rows[name]:
            return ""
        value = rows[name][column]
        ratio = f" ({value / base[column]:.2f}x)" if column in base and name != baseline else ""
        return number(value) + ratio

    lines = [["", *columns], ["---", *["---:"] * len(columns)]]
    lines += [[name, *(cell(name, column) for column in columns)] for name in rows]
    return f"### {title}\n\n{note}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
