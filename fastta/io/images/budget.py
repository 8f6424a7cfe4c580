"""A bound on what all threads together hold at once."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext


class Budget:
    """Shares of `total`, handed out in turn. A share above the total runs alone."""

    def __init__(self, total: int) -> None:
        self.total = total
        self._reset()
        if hasattr(os, "register_at_fork"):  # a child has none of the threads that held shares
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._shares: list[tuple[int, int]] = []  # the thread and the amount of each
        self._changed = threading.Condition()
        self._turn = threading.Lock()  # keeps small shares from overtaking a large one for ever

    @contextmanager
    def share(self, amount: int) -> Iterator[None]:
        """Waits for room, unless this thread has a share already and might wait for itself."""
        shares, changed, thread = self._shares, self._changed, threading.get_ident()
        with changed:
            is_nested = any(holder == thread for holder, _ in shares)
        with nullcontext() if is_nested else self._turn, changed:
            while shares and not is_nested and amount + sum(n for _, n in shares) > self.total:
                changed.wait()
            shares.append((thread, amount))
        try:
            yield
        finally:
            with changed:
                shares.remove((thread, amount))
                changed.notify_all()
