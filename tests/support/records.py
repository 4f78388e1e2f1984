"""What the proxy records about itself: its log, its token counters and its sockets."""

import json

import psutil

from tests.support.proxy import eventually

_USAGE_COUNTERS = {"input": "input", "cached": "cache_read_input", "output": "output", "reasoning": "reasoning_output"}


def log_lines(proxy, **wanted):
    """The lines that have the wanted fields. Every line must be JSON."""
    lines = map(json.loads, proxy.log().split("\n")[:-1])
    return [line for line in lines if wanted.items() <= line.items()]


async def request_line(proxy, request_id):
    """A request's one line, which is written a moment after its reply."""
    (line,) = await eventually(lambda: log_lines(proxy, event="request", request_id=request_id))
    return line


def counted_usage(metrics, **labels):
    return {
        kind: metrics(f"gen_ai_client_inference_usage_{name}_tokens_total", **labels)
        for kind, name in _USAGE_COUNTERS.items()
    }


def added_usage(before, after, **labels):
    """What the token counters gained between two scrapes."""
    earlier = counted_usage(before, **labels)
    return {kind: count - earlier[kind] for kind, count in counted_usage(after, **labels).items()}


def logged_usage(line):
    return {kind: line.get(f"{kind}_tokens", 0) for kind in _USAGE_COUNTERS}


async def is_idle(proxy):
    return (await proxy.metrics())("seekgate_requests_in_flight") == 0


def open_files(proxy):
    return psutil.Process(proxy.process.pid).num_fds()


def resident_mib(proxy):
    return psutil.Process(proxy.process.pid).memory_info().rss / (1 << 20)
