"""Handing freed memory back to the system, on a Dask worker that is short of it.

Allocators keep what a partition has freed, which makes the next one faster. But Dask counts it as in use, and
pauses a worker at 80% of its limit. A paused worker frees nothing, so it would never go on.
"""

import ctypes
from contextlib import suppress

import pyarrow as pa
from distributed import get_worker

_SHORT_SHARE = 0.6


def hand_back_if_short() -> None:
    worker = get_worker()
    limit = worker.memory_manager.memory_limit
    if limit and worker.monitor.get_process_memory() > _SHORT_SHARE * limit:
        pa.default_memory_pool().release_unused()
        # Only the GNU C library has this function.
        with suppress(AttributeError, OSError):
            ctypes.CDLL("libc.so.6").malloc_trim(0)
