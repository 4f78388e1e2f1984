"""Process-wide tuning for a server."""

import contextlib
import ctypes
import gc
import resource
import sys

# More than an agent's usual turn, whose next would ask for the same pages again, and less than a thread that ends.
_WORTH_TRIMMING = 15 << 20
# The number of this option in glibc's malloc.h.
_M_ARENA_MAX = -8
# More than the requests in flight usually hold, so that the collector rarely walks what is about to be freed anyway.
_OBJECTS_BETWEEN_COLLECTIONS = 5000


def prepare_process() -> None:
    """Call it before any thread starts."""
    # While a thread renders a large request, the loop waits this long for the interpreter's lock at every callback.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # With one heap for all threads, requests reuse the gaps that loading a tokenizer has left.
    with contextlib.suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # Each stream takes two sockets, and the usual soft limit is 1,024.
    with contextlib.suppress(ValueError, OSError):  # macOS refuses an unlimited value
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def release_start_up_memory() -> None:
    """Loading a tokenizer leaves tens of megabytes free in the heap, and many objects that will never be garbage."""
    gc.collect()
    gc.freeze()
    trim_heap()


class MemoryTrimmer:
    """Gives free memory back to the operating system once the load has fallen to half, unless the fall is small."""

    def __init__(self) -> None:
        self._highest = 0

    def observe(self, load: int) -> None:
        """`load` is the most bytes that were in use since the last call."""
        if self._highest - load > max(load, _WORTH_TRIMMING):
            trim_heap()
            self._highest = load
        self._highest = max(self._highest, load)


def trim_heap() -> None:
    """Gives the heap's free pages back to the operating system."""
    with contextlib.suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
