"""Giving each core images of its own.

Cores that share one product wait for each other a hundred times an image, and all of them stall
whenever a decoding thread displaces one.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor


def in_parts(work: Callable[[slice], Tensor], count: int, largest: int) -> Tensor:
    """`work(slice(0, count))`, done in slices of at most `largest` on torch's number of threads."""
    threads = torch.get_num_threads()
    if 1 < threads <= count:
        return torch.cat(
            list(_pool(threads, os.getpid()).map(work, _slices(count, largest, threads)))
        )
    starts = range(0, count, largest * threads)
    return torch.cat([work(slice(start, start + starts.step)) for start in starts])


def _slices(count: int, largest: int, threads: int) -> Iterator[slice]:
    """They shrink towards the end, so that the threads finish together."""
    start = 0
    while start < count:
        size = max(1, min(largest, (count - start) // (2 * threads)))
        yield slice(start, start + size)
        start += size


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Threads in each of which torch keeps to that thread. A forked process needs its own."""
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fastta-encode")
    all_started = threading.Barrier(threads)

    def keep_to_this_thread(_: int) -> None:
        all_started.wait()
        torch.get_num_threads()  # a thread's first call sets its count to the process's
        torch.set_num_threads(1)

    try:
        list(pool.map(keep_to_this_thread, range(threads)))
    finally:
        all_started.abort()
        torch.set_num_threads(threads)  # the count that later threads begin with
    return pool
