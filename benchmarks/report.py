"""Where the tables go: to standard output, and into the manual if that is asked for."""

import re
from dataclasses import dataclass

from benchmarks.processes import ROOT

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/race.svg"


@dataclass(frozen=True)
class Report:
    updates_manual: bool

    def add_table(self, title: str, table: str) -> None:
        print(f"### {title}\n\n{table}", flush=True)
        if self.updates_manual:
            PAGE.write_text(replace_table(PAGE.read_text("utf-8"), title, table), "utf-8")

    def add_chart(self, svg: str) -> None:
        if self.updates_manual:
            CHART.write_text(svg, "utf-8")


def replace_table(page: str, title: str, table: str) -> str:
    """Replaces the first table under the heading `title`."""
    found = re.search(rf"^#+ {re.escape(title)}\n(?:(?!##).*\n)*?(?P<table>(?:\|.*\n)+)", page, re.MULTILINE)
    if not found:
        raise LookupError(f"the page has no table under the heading {title!r}")
    return page[: found.start("table")] + table + page[found.end("table") :]
