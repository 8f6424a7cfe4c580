"""Runs a function over a stream in threads, a bounded way ahead, and hands out batches in order."""

import queue
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, TypeVar

ResultT = TypeVar("ResultT")

# A live stream that has nothing more for this many seconds ends the batch.
PATIENCE = 0.01
# Windows delivers Ctrl-C only between waits.
LONGEST_WAIT = 0.2


class Prefetcher(Generic[ResultT]):
    """Batches of `work(item)`. All but the last are full, unless the stream is `live`."""

    def __init__(
        self,
        items: Iterable[Any],
        work: Callable[[Any], ResultT],
        *,
        batch_size: int,
        workers: int,
        live: bool,
    ) -> None:
        self._batch_size = batch_size
        self._live = live
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="fastta-decode")
        self._started: queue.SimpleQueue[Future[ResultT] | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(2 * max(batch_size, workers))
        self._ended = False
        self._closed = False
        self._failure: BaseException | None = None
        # A daemon, because nothing can stop a thread that waits on a silent feed.
        threading.Thread(target=self._feed, args=(items, work), daemon=True).start()

    def ready(self) -> bool:
        """Whether a full batch has arrived, so that `take` will not wait for the stream."""
        return self._started.qsize() >= self._batch_size

    def take(self) -> list[ResultT]:
        """The next batch. After the last comes an empty one, or the error that ended the stream."""
        batch: list[Future[ResultT]] = []
        while len(batch) < self._batch_size and not self._ended:
            may_end = self._live and bool(batch)
            try:
                started = self._started.get(timeout=PATIENCE if may_end else LONGEST_WAIT)
            except queue.Empty:
                if may_end:
                    break
                continue
            if started is None:
                self._ended = True
            else:
                batch.append(started)
                self._room.release()
        if not batch and self._failure is not None:
            raise self._failure
        return [started.result() for started in batch]

    def close(self) -> None:
        """Stop reading the stream, and drop the work that has not begun."""
        self._closed = True
        self._room.release()
        with suppress(RuntimeError):  # the garbage collector may call this in one of the workers
            self._pool.shutdown(cancel_futures=True)

    def _feed(self, items: Iterable[Any], work: Callable[[Any], ResultT]) -> None:
        try:
            self._room.acquire()
            for item in items:
                self._started.put(self._pool.submit(work, item))
                self._room.acquire()
                if self._closed:
                    break
        except BaseException as failure:
            self._failure = failure
        finally:
            self._started.put(None)
