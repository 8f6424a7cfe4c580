"""Keeping Ctrl-C out of a change that takes several writes."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off the Python handlers of SIGINT and SIGTERM until the block ends."""
    if threading.current_thread() is not threading.main_thread():  # handlers run only there
        yield
        return
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    deferred = {number: handler for number, handler in handlers.items() if callable(handler)}
    received: list[int] = []
    try:
        for number in deferred:
            signal.signal(number, lambda number, _: received.append(number))
        yield
    finally:
        # SIGINT comes back last, so that it cannot cut this loop short.
        for number, handler in reversed(deferred.items()):
            signal.signal(number, handler)
        for waiting in received:
            deferred[signal.Signals(waiting)](waiting, None)
