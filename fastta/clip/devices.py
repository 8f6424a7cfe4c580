"""Where the model runs: the device, copies that don't wait for it, and CUDA graphs."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

TensorFunction = Callable[..., tuple[Tensor, ...]]


def choose_device(device: str | torch.device | None) -> torch.device:
    """The device asked for, with its index, or else the best one present."""
    if device is None:
        present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
        device = next((name for name, available in present.items() if available), "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:200]
        raise ValueError(f"the device {str(device)!r} can't be used: {cause}") from None


@contextmanager
def own_modes(device: torch.device) -> Iterator[None]:
    """No gradients, no autocast and ordinary tensors, whatever the caller has switched on."""
    with torch.inference_mode(False), torch.no_grad(), torch.autocast(device.type, enabled=False):
        yield


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to `device` without waiting for the work that is queued there."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def send_stacked(tensors: Sequence[Tensor], device: torch.device) -> Tensor:
    """`send(torch.stack(tensors))`, with one copy fewer."""
    shape = (len(tensors), *tensors[0].shape)
    batch = torch.empty(shape, dtype=tensors[0].dtype, pin_memory=device.type == "cuda")
    return send(torch.stack(list(tensors), out=batch), device)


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
