"""One caller at a time: across threads, CUDA streams and a fork."""

import functools
import os
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


class Guard:
    """A re-entrant lock, and the order of CUDA streams.

    It is no context manager: Ctrl-C inside one that is written in Python can leave a lock held.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._device: int | None = None  # the index of a CUDA device
        self._stream: torch.Stream | None = None
        self._tensors: list[Tensor] = []
        with _registry:
            _guards.add(self)

    def protect(self, device: torch.device, tensors: Iterable[Tensor]) -> None:
        """From now on guard `tensors`, which the current stream has just written."""
        self._device = device.index if device.type == "cuda" else None
        if self._device is None:
            self._stream, self._tensors = None, []
        else:
            self._stream, self._tensors = torch.accelerator.current_stream(device), list(tensors)

    def follow(self) -> None:
        """Queue the current stream behind the last one to be here. Call it under the lock."""
        if self._device is None:
            return
        stream = torch.accelerator.current_stream(self._device)
        # A capture cannot wait for work outside it; torch.cuda.graph synchronises beforehand.
        if stream == self._stream or torch.cuda.is_current_stream_capturing():
            return
        assert self._stream is not None
        stream.wait_stream(self._stream)
        for tensor in self._tensors:
            tensor.record_stream(stream)
        self._stream = stream


def guarded(method: FunctionT) -> FunctionT:
    """Run a method under its object's `_guard`."""

    @functools.wraps(method)
    def call(self: Any, *args: Any, **kwargs: Any) -> Any:
        with self._guard.lock:
            self._guard.follow()
            return method(self, *args, **kwargs)

    return cast(FunctionT, call)


_registry = threading.RLock()
_guards: "weakref.WeakSet[Guard]" = weakref.WeakSet()
_held_for_fork: list[Guard] = []


def _before_fork() -> None:
    """Wait for running steps, so that the child inherits no half-written state."""
    with _registry:
        guards = list(_guards)
    for guard in guards:
        guard.lock.acquire()
    _registry.acquire()
    _held_for_fork.extend(guards)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().lock.release()
    _registry.release()


def _in_child() -> None:
    if _held_for_fork:
        # OpenMP's workers do not survive a fork, and waiting for them would hang. torch's
        # DataLoader does the same in its workers.
        torch.set_num_threads(1)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
