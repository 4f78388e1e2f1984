"""Rows of figures: measured in rounds, and written as Markdown."""

import gc
import statistics
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

Figures = dict[str, float]
"""By the column's heading, which ends in the unit."""
Measure = Callable[[], Awaitable[Figures]]
Cells = Mapping[str, float | str]


def choose_rows(tables: Mapping[str, Iterable[str]], only: Sequence[str]) -> dict[str, list[str]]:
    """The names of the rows to measure, by their table's title. If `only` is empty, that is all of them."""
    chosen: dict[str, list[str]] = {}
    for title, names in tables.items():
        for name in names:
            if not only or any(text in f"{title}: {name}" for text in only):
                chosen.setdefault(title, []).append(name)
    if not chosen:
        listing = "\n".join(f"{title}: {name}" for title, names in tables.items() for name in names)
        raise SystemExit(f"--only matches none of these rows:\n{listing}")
    return chosen


async def medians(rows: Mapping[str, Measure], rounds: int) -> dict[str, Figures]:
    """The rows take turns, so that a drift in the machine's speed touches them all."""
    runs: dict[str, list[Figures]] = {name: [] for name in rows}
    for round_number in range(1, rounds + 1):
        for name, measure in rows.items():
            print(f"round {round_number}: {name}", file=sys.stderr)
            # A collection in this process would pass for a pause of the front end.
            gc.disable()
            runs[name].append(await measure())
            gc.enable()
            gc.collect()
    return {
        name: {heading: statistics.median(run[heading] for run in found) for heading in found[0]}
        for name, found in runs.items()
    }


def with_ratios(figures: Figures, baseline: Figures) -> Cells:
    return {
        heading: f"{number(value)} ({value / baseline[heading]:.2f}x)" if heading in baseline else value
        for heading, value in figures.items()
    }


def markdown(corner: str, rows: Mapping[str, Cells]) -> str:
    """`corner` heads the column of the rows' names."""
    headings = list(dict.fromkeys(heading for cells in rows.values() for heading in cells))
    lines = [[corner, *headings], ["---", *["---:"] * len(headings)]]
    for name, cells in rows.items():
        values = (cells.get(heading, "") for heading in headings)
        lines.append([name, *(value if isinstance(value, str) else number(value) for value in values)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def number(value: float) -> str:
    if value >= 100:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"
