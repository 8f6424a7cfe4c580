"""Replaying a function of tensors as a CUDA graph."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

TensorFunction = Callable[..., tuple[Tensor, ...]]


def replayed(function: TensorFunction, device: torch.device) -> TensorFunction:
    """`function`, replayed as a CUDA graph where the device allows.

    It must depend on its arguments alone, change none of them, and never wait for the device.
    """
    return _Replayer(function, device) if device.type == "cuda" else function


@dataclass(frozen=True)
class _Capture:
    graph: "torch.cuda.CUDAGraph"
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


class _Replayer:
    """Runs a new shape eagerly, which warms it up, and captures it if it comes again.

    All of it happens on one stream. That orders callers who share the graphs' memory, and lets a
    graph hold the backward pass of an earlier call's forward pass: autograd runs the two on the
    same stream.
    """

    _MOST_GRAPHS = 8
    _capturing = threading.Lock()  # torch allows a process one capture at a time

    def __init__(self, function: TensorFunction, device: torch.device) -> None:
        self._function = function
        self._device = device
        # Streams are handed out in rotation. The high-priority ones are rarely someone else's too.
        self._stream = torch.cuda.Stream(device, priority=-1)
        self._pool = torch.cuda.graph_pool_handle()
        self._lock = threading.Lock()
        self._seen: set[tuple[torch.Size, ...]] = set()
        self._captures: dict[tuple[torch.Size, ...], _Capture] = {}

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        caller = torch.cuda.current_stream(self._device)
        with self._lock, torch.cuda.device(self._device):
            self._stream.wait_stream(caller)
            with torch.cuda.stream(self._stream):
                outputs = self._run(inputs)
            caller.wait_stream(self._stream)
        for output in outputs:
            output.record_stream(caller)
        return outputs

    def _run(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        shapes = tuple(tensor.shape for tensor in inputs)
        if shapes not in self._captures:
            if shapes not in self._seen or len(self._captures) == self._MOST_GRAPHS:
                self._seen.add(shapes)
                return self._function(*inputs)
            with self._capturing:
                self._captures[shapes] = self._capture(inputs)
        capture = self._captures[shapes]
        for captured, given in zip(capture.inputs, inputs, strict=True):
            captured.copy_(given)
        capture.graph.replay()
        return tuple(output.clone() for output in capture.outputs)

    def _capture(self, examples: tuple[Tensor, ...]) -> _Capture:
        inputs = tuple(example.clone() for example in examples)
        graph = torch.cuda.CUDAGraph()
        # Only this thread is held to capture's rules: others go on decoding and pinning.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            outputs = self._function(*inputs)
        return _Capture(graph, inputs, outputs)
