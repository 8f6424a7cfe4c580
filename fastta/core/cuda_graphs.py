"""Replaying a function of tensors as a CUDA graph."""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

TensorFunction = Callable[..., tuple[Tensor, ...]]
_Shapes = tuple[torch.Size, ...]

_POOLED_STREAMS = 32  # torch hands out this many of each priority, in rotation
_MOST_GRAPHS = 16  # of one function
_MOST_BROKEN_CAPTURES = 2

_capturing = threading.RLock()  # torch allows a process one capture at a time
_taken_streams: set["torch.cuda.Stream"] = set()
# Before 2.12, torch's allocators go on pointing at a graph whose capture broke.
_broken_graphs: list["torch.cuda.CUDAGraph"] = []


def replayed(function: TensorFunction, device: torch.device) -> TensorFunction:
    """`function`, replayed as a CUDA graph where the device allows.

    It must depend on its arguments alone, change none of them, and never wait for the device.
    """
    stream = _take_stream(device) if device.type == "cuda" else None
    return function if stream is None else _Replayer(function, stream)


@dataclass(frozen=True)
class _Capture:
    graph: "torch.cuda.CUDAGraph"
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


def _take_stream(device: torch.device) -> "torch.cuda.Stream | None":
    """A stream that no other replayer has, if one is left.

    Dropping a graph frees its stream's cuBLAS workspace, even if other graphs still use it.
    """
    with _capturing:
        for _ in range(_POOLED_STREAMS):
            # The high-priority ones are rarely someone else's too.
            if (stream := torch.cuda.Stream(device, priority=-1)) not in _taken_streams:
                _taken_streams.add(stream)
                return stream
    return None


def _give_back(stream: "torch.cuda.Stream", captures: dict[_Shapes, _Capture]) -> None:
    captures.clear()  # first, since this frees the workspace that the next owner would use
    _taken_streams.remove(stream)


class _Replayer:
    """Runs a new shape eagerly, which warms it up, and captures it if it comes again.

    All of it happens on one stream. That orders callers who share the graphs' memory, and lets a
    graph hold the backward pass of an earlier call's forward pass: autograd runs the two on the
    same stream.
    """

    def __init__(self, function: TensorFunction, stream: "torch.cuda.Stream") -> None:
        self._function, self._stream = function, stream
        self._pool = torch.cuda.graph_pool_handle()
        self._lock = threading.Lock()
        self._seen: set[_Shapes] = set()
        self._captures: dict[_Shapes, _Capture] = {}
        self._broken = 0
        weakref.finalize(self, _give_back, stream, self._captures).atexit = False

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        caller = torch.cuda.current_stream(self._stream.device)
        with self._lock, torch.cuda.device(self._stream.device):
            self._stream.wait_stream(caller)
            with torch.cuda.stream(self._stream):
                outputs = self._run(inputs)
            caller.wait_stream(self._stream)
        for output in outputs:
            output.record_stream(caller)
        return outputs

    def _run(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        shapes = tuple(tensor.shape for tensor in inputs)
        may_capture = len(self._captures) < _MOST_GRAPHS and self._broken < _MOST_BROKEN_CAPTURES
        if shapes in self._seen and shapes not in self._captures and may_capture:
            with _capturing:
                self._capture(shapes, tuple(tensor.clone() for tensor in inputs))
        if (capture := self._captures.get(shapes)) is None:
            outputs = self._function(*inputs)
            self._seen.add(shapes)  # only now, since a run that failed has warmed nothing up
            return outputs
        for captured, given in zip(capture.inputs, inputs, strict=True):
            captured.copy_(given)
        capture.graph.replay()
        return tuple(output.clone() for output in capture.outputs)

    def _capture(self, shapes: _Shapes, inputs: tuple[Tensor, ...]) -> None:
        """Not through `torch.cuda.graph`, which leaves its stream current if the capture fails."""
        torch.cuda.empty_cache()  # a graph can't use the memory that the eager run has left cached
        graph = torch.cuda.CUDAGraph()
        try:
            # Only this thread is held to capture's rules: others go on decoding and pinning.
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                outputs = self._function(*inputs)
            finally:
                graph.capture_end()
        except RuntimeError:  # another thread that waits for the device breaks any capture
            self._recover(graph)
        except BaseException:  # Ctrl-C. Dropping this graph would free the others' workspace.
            _broken_graphs.append(graph)
            raise
        else:
            self._captures[shapes] = _Capture(graph, inputs, outputs)

    def _recover(self, graph: "torch.cuda.CUDAGraph") -> None:
        """Before 2.12, torch's allocator and random generator think that the capture goes on."""
        self._broken += 1
        _broken_graphs.append(graph)
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(self._stream.device.index, self._pool)
        self._pool = torch.cuda.graph_pool_handle()
        # Only the end of a sound capture frees the generator.
        _broken_graphs.append(sound := torch.cuda.CUDAGraph())
        with suppress(RuntimeError):
            sound.capture_begin(capture_error_mode="thread_local")
            try:
                torch.zeros(1, device=self._stream.device)
            finally:
                sound.capture_end()
