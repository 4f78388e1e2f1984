"""Runs the checks on each model, and prints what they found."""

import asyncio

from rich.console import Console
from rich.table import Table
from rich.text import Text

from seekgate.commands.doctor.checks import Finding, examine
from seekgate.engines.client import EngineClient
from seekgate.settings.schema import Settings
from seekgate.transport.clock import tick_every_second

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "bold red"}


async def doctor(settings: Settings) -> bool:
    """Prints a table for each model. True if nothing failed."""
    console = Console(highlight=False)
    is_healthy = True
    for model in settings.models:
        backend = EngineClient(model.engine_address())
        clock = asyncio.create_task(tick_every_second(backend.pool.tick))
        findings = await examine(backend, model)
        clock.cancel()
        backend.pool.close()
        _print(console, backend.url, findings)
        if any(finding.verdict == "FAIL" for finding in findings.values()):
            is_healthy = False
    return is_healthy


def _print(console: Console, url: str, findings: dict[str, Finding]) -> None:
    table = Table(box=None, show_header=False, pad_edge=False)
    for check, finding in findings.items():
        table.add_row(Text(finding.verdict, _COLOURS[finding.verdict]), check, Text(finding.result))
    console.print(Text(url, "bold"), table)
    for check, finding in findings.items():
        if finding.fix:
            console.print(Text(f"Fix for {check}: {finding.fix}"), soft_wrap=True)
