"""Runs a function over a stream in threads, a bounded way ahead, and hands out batches in order."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, TypeVar

ResultT = TypeVar("ResultT")

# A live stream that has nothing more for this many seconds has paused.
PATIENCE = 0.01
# Nothing can call back a thread that waits on a feed, and it would swallow the feed's next item.
# So a feed is read only on demand, until it has given this many items without a pause.
BACKLOG = 32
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
        self._batch_size, self._room, self._live = batch_size, 2 * max(batch_size, workers), live
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="fastta-decode")
        self._started: deque[Future[ResultT]] = deque()
        self._lock = threading.RLock()  # entered itself, since Ctrl-C can't split its release
        self._changed = threading.Condition(self._lock)
        self._streak = 0  # items since the last pause
        self._wanted = self._ended = self._closed = False
        self._failure: BaseException | None = None
        threading.Thread(target=self._feed, args=(items, work), daemon=True).start()

    def ready(self) -> bool:
        """Whether a full batch has arrived, so that `take` will not wait for the stream."""
        return len(self._started) >= self._batch_size

    def take(self) -> list[ResultT]:
        """The next batch. After the last comes an empty one, or the error that ended the stream."""
        with self._lock:
            self._wanted = not self._started
            self._changed.notify_all()
            while not self.ready() and not self._ended:
                if not (self._live and self._started):
                    self._changed.wait(LONGEST_WAIT)
                elif not self._reads_ahead() or not self._changed.wait(PATIENCE):
                    break
            count = min(len(self._started), self._batch_size)
            batch = [self._started.popleft() for _ in range(count)]
            self._changed.notify_all()
        if not batch and self._failure is not None:
            raise self._failure
        return [started.result() for started in batch]

    def close(self) -> None:
        """Stop reading the stream, and drop the work that has not begun."""
        with self._lock:
            self._closed = True
            self._changed.notify_all()
        with suppress(RuntimeError):  # the garbage collector may call this in one of the workers
            self._pool.shutdown(cancel_futures=True)

    def _reads_ahead(self) -> bool:
        return not self._live or self._streak >= BACKLOG

    def _may_read(self) -> bool:
        has_room = self._reads_ahead() and len(self._started) < self._room
        return self._closed or self._wanted or has_room

    def _feed(self, items: Iterable[Any], work: Callable[[Any], ResultT]) -> None:
        try:
            stream = iter(items)
            while True:
                with self._lock:
                    self._changed.wait_for(self._may_read)
                if self._closed:
                    break
                idle = _idle_seconds()
                item = next(stream)
                has_paused = _idle_seconds() - idle > 3 * PATIENCE  # with room for a busy machine
                started = self._pool.submit(work, item)
                with self._lock:
                    self._started.append(started)
                    self._streak, self._wanted = 0 if has_paused else self._streak + 1, False
                    self._changed.notify_all()
        except StopIteration:
            pass
        except BaseException as failure:
            self._failure = failure
        finally:
            with self._lock:
                self._ended = True
                self._changed.notify_all()


def _idle_seconds() -> float:
    """A clock that runs only while this thread does not."""
    return time.monotonic() - time.thread_time()
