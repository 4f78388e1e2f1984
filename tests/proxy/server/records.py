"""What the proxy records about itself: its log, its token counters and its sockets."""

import json

import psutil

_USAGE_COUNTERS = {"input": "input", "cached": "cache_read_input", "output": "output", "reasoning": "reasoning_output"}


def log_lines(proxy, **wanted):
    """The lines that have the wanted fields. Every line must be JSON."""
    lines = map(json.loads, proxy.log().split("\n")[:-1])
    return [line for line in lines if wanted.items() <= line.items()]


def counted_usage(metrics, **labels):
    return {
        kind: metrics(f"gen_ai_client_inference_usage_{name}_tokens_total", **labels)
        for kind, name in _USAGE_COUNTERS.items()
    }


def logged_usage(line):
    return {kind: line.get(f"{kind}_tokens", 0) for kind in _USAGE_COUNTERS}


async def is_idle(proxy):
    return (await proxy.metrics())("seekgate_requests_in_flight") == 0


def open_files(proxy):
    return psutil.Process(proxy.process.pid).num_fds()


def resident_mib(proxy):
    return psutil.Process(proxy.process.pid).memory_info().rss / (1 << 20)
