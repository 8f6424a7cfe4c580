"""Timing several contenders side by side, in interleaved rounds."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

ROUNDS = 5
WARM_UP_CALLS = 2
COLD_CALLS = 3
# Larger than the last-level cache of most processors, and of every GPU so far.
FLUSH_BYTES = {"cpu": 2**27, "cuda": 2**30}

Row = dict[str, Any]  # one line of results


@dataclass(frozen=True)
class Contender:
    name: str
    call: Callable[[Any], Any]
    restore: Callable[[], Any] = lambda: None  # puts back the state that the calls change
    most_calls: int | None = None  # in a round, for a slow one whose calls all cost the same
    capturable: bool = True  # in a CUDA graph


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


def seconds(work: Callable[[], Any], device: torch.device) -> float:
    """Wall time, until the device has finished."""
    synchronise(device)
    start = time.perf_counter()
    work()
    synchronise(device)
    return time.perf_counter() - start


def capture(work: Callable[[], Any]) -> tuple[torch.cuda.CUDAGraph, Any]:
    """`work`, which must have run before, as a CUDA graph, and the result that replays fill."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    return graph, result


def _call_each(call: Callable[[Any], Any], inputs: Sequence[Any]) -> None:
    for value in inputs:
        call(value)


def _back_to_back(contender: Contender, inputs: Sequence[Any], device: torch.device) -> float:
    """Calls from Python on distinct inputs, with one wait for the device at the end."""
    return seconds(lambda: _call_each(contender.call, inputs), device) / len(inputs)


def _synchronised(contender: Contender, inputs: Sequence[Any], device: torch.device) -> float:
    """Each call from Python waits for its result."""
    return statistics.fmean(seconds(functools.partial(contender.call, x), device) for x in inputs)


def _device_only(contender: Contender, inputs: Sequence[Any], device: torch.device) -> float:
    """The calls replayed from a CUDA graph, so without the host's share."""
    inputs = inputs[:100]
    graph, _ = capture(lambda: _call_each(contender.call, inputs))
    graph.replay()  # the first replay also uploads the graph
    contender.restore()
    return seconds(graph.replay, device) / len(inputs)


@functools.cache
def _flush_buffer(device: torch.device) -> torch.Tensor:
    return torch.zeros(FLUSH_BYTES[device.type] // 4, device=device)


def _cold(contender: Contender, inputs: Sequence[Any], device: torch.device) -> float:
    """Each call follows work that empties the hardware caches, as an encoder does.

    On CUDA this is the time between two events, and the host runs ahead during the flush.
    """
    times = []
    for value in inputs[:COLD_CALLS]:
        _flush_buffer(device).sum()
        if device.type == "cuda":
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            contender.call(value)
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end) / 1e3)
        else:
            times.append(seconds(functools.partial(contender.call, value), device))
    return statistics.fmean(times)


_MODES = {
    "back to back": _back_to_back,
    "synchronised": _synchronised,
    "device only": _device_only,
    "cold": _cold,
}


def race(
    case: Row,
    contenders: Sequence[Contender],
    inputs: Sequence[Any],
    device: torch.device,
    *,
    cold: bool = False,
) -> list[Row]:
    """A row for each contender: microseconds a call in each mode, as the median over rounds."""
    modes = ["back to back"]
    modes += ["synchronised", "device only"] * (device.type == "cuda") + ["cold"] * cold
    times: list[dict[str, list[float]]] = [{} for _ in contenders]
    for mode in modes * ROUNDS:
        for contender, by_mode in zip(contenders, times, strict=True):
            if mode == "device only" and not contender.capturable:
                continue
            contender.restore()
            _call_each(contender.call, inputs[:WARM_UP_CALLS])
            timed = inputs[WARM_UP_CALLS:][: contender.most_calls]
            by_mode.setdefault(mode, []).append(_MODES[mode](contender, timed, device))
    return [
        case
        | {"contender": contender.name}
        | {f"µs {mode}": 1e6 * statistics.median(rounds) for mode, rounds in by_mode.items()}
        for contender, by_mode in zip(contenders, times, strict=True)
    ]


def with_ratios(rows: list[Row]) -> list[Row]:
    """Add each row's back-to-back time as a multiple of the first row's."""
    return [row | {"× fastta": row["µs back to back"] / rows[0]["µs back to back"]} for row in rows]


def check_agreement(what: str, ours: torch.Tensor, theirs: torch.Tensor, tolerance: float) -> None:
    """A time means nothing unless both sides compute the same thing."""
    difference = (ours - theirs).abs().max().item()
    if not difference <= tolerance:
        raise SystemExit(f"{what} differs from fastta by {difference:.3g}, over {tolerance:.3g}")
