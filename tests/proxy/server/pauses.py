"""Asks a proxy for /healthz until standard input closes, and then prints its longest pause in milliseconds.

It is a process of its own, so that the load on the test's event loop is not counted. A pause counts only as far as
the proxy was computing, so that other work on the machine is not counted either.
"""

import http.client
import select
import sys
import time

import psutil


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system


def longest_pause(pid, port):
    proxy = psutil.Process(pid)
    connection = http.client.HTTPConnection("127.0.0.1", port)
    longest = 0
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        started = time.monotonic()
        cpu_before = cpu_seconds(proxy)
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        longest = max(longest, min(time.monotonic() - started, cpu_seconds(proxy) - cpu_before))
    return longest


if __name__ == "__main__":
    print(round(longest_pause(int(sys.argv[1]), int(sys.argv[2])) * 1000))
