"""Process-wide memory housekeeping."""

import contextlib
import ctypes
import gc


def release_start_up_memory() -> None:
    """Loading a tokenizer leaves tens of megabytes free in the heap, and many objects that will never be garbage."""
    gc.collect()
    gc.freeze()
    with contextlib.suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
