"""Locks that a fork waits for, so that the child inherits no held lock or half-written state."""

import os
import threading
import weakref
from typing import Any

import torch

_registry = threading.RLock()
_locks: "weakref.WeakKeyDictionary[Any, bool]" = weakref.WeakKeyDictionary()
_held: list[Any] = []


def fork_safe_lock(*, outer: bool = False) -> "threading.RLock":
    """A re-entrant lock. An `outer` one may be held while one of the others is taken."""
    lock = threading.RLock()
    with _registry:
        _locks[lock] = outer
    return lock


def _before_fork() -> None:
    with _registry:
        locks = sorted(_locks.items(), key=lambda item: not item[1])
    for lock, _ in locks:
        lock.acquire()
    _registry.acquire()
    _held.extend(lock for lock, _ in locks)


def _after_fork() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


def _in_child() -> None:
    if _held:
        # OpenMP's workers do not survive a fork, and waiting for them would hang. torch's
        # DataLoader does the same in its workers.
        torch.set_num_threads(1)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
