"""Compares the proxy's token counts with the ledger that the soak's engines keep."""

from collections import Counter
from dataclasses import dataclass

from tests.support import records


@dataclass
class Entry:
    input: int
    output: int = 0
    before_last_event: int = 0


def read_ledger(file):
    entries = {}
    for line in file.read_text().splitlines():
        ticket, input_tokens, output_tokens = line.split()
        entry = entries.setdefault(ticket, Entry(int(input_tokens)))
        entry.before_last_event = entry.output
        entry.output = int(output_tokens)
    return entries


def check_against_ledger(ledger, lines, metrics):
    """`lines` are the log's, by ticket. Returns, for each client and ending, the counters beside the ledger's sums.

    A finished request must match exactly. Of any other, only what was on its way when it ended may differ: the
    engine's last events, or a request that the proxy had sent and the engine had not yet read.
    """
    assert ledger.keys() <= lines.keys()
    sums = {}
    for ticket, line in lines.items():
        entry, counted = ledger.get(ticket), records.logged_usage(line)
        ending = "unfinished" if "error" in line else "finished"
        if ending == "finished":
            assert (counted["input"], counted["output"]) == (entry.input, entry.output), ticket
        elif entry:
            assert counted["input"] == entry.input, ticket
            assert counted["output"] <= entry.output, ticket
        else:
            assert counted["output"] == 0, ticket
        totals = sums.setdefault((line.get("client", ""), ending), Counter())
        totals.update({"input": counted["input"], "output": counted["output"]})
        if entry:
            totals.update({"engine's input": entry.input, "engine's output": entry.output})
            totals.update({"in its last event": entry.output - entry.before_last_event})
    for (client, ending), totals in sums.items():
        finished = records.counted_usage(metrics, client=client, error_type="")
        everything = records.counted_usage(metrics, client=client)
        for kind in ("input", "output"):
            assert totals[kind] == (finished[kind] if ending == "finished" else everything[kind] - finished[kind])
        assert totals["engine's output"] - totals["output"] <= totals.pop("in its last event", 0), (client, ending)
    return {f"{client}, {ending}": dict(totals) for (client, ending), totals in sorted(sums.items())}
