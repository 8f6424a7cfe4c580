"""One caller at a time: across threads, CUDA streams and a fork."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from fastta.core.forks import fork_safe_lock

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


class StateLock:
    """A re-entrant lock, and the order of CUDA streams.

    It is no context manager: Ctrl-C inside one that is written in Python can leave a lock held.
    """

    def __init__(self) -> None:
        self.lock = fork_safe_lock()
        self._device: int | None = None  # the index of a CUDA device
        self._stream: torch.Stream | None = None
        self._tensors: list[Tensor] = []
        self._more: list[Tensor] = []

    def protect(self, device: torch.device, tensors: Iterable[Tensor]) -> None:
        """From now on guard `tensors`, which the current stream has just written."""
        self._device, self._more = device.index if device.type == "cuda" else None, []
        if self._device is None:
            self._stream, self._tensors = None, []
        else:
            self._stream, self._tensors = torch.accelerator.current_stream(device), list(tensors)

    def protect_too(self, tensors: Iterable[Tensor]) -> None:
        """Guard these as well, in place of those of the last such call."""
        self._more = [] if self._device is None else list(tensors)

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
        for tensor in self._tensors + self._more:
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
