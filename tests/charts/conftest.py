import ctypes
import fcntl
import os
import shutil
import socket
import struct
from pathlib import Path

import pytest

from tests.charts.tools import CHARTS, run

CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


@pytest.fixture(scope="module", autouse=True)
def loopback_only():
    """Moves the tests, and all they start, to a network of their own: no internet, and every port free. Needs root."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as outside:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        yield
        assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@pytest.fixture(scope="session")
def sidecar_chart(tmp_path_factory):
    """The sidecar example with its dependency built, in a copy so that the checkout stays clean."""
    ignored = shutil.ignore_patterns("*.tgz", "Chart.lock")
    chart = shutil.copytree(CHARTS, tmp_path_factory.mktemp("copy") / "charts", ignore=ignored) / "examples/sidecar"
    run("helm", "dependency", "build", chart)
    return chart
