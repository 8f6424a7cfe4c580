"""Whether time and memory grow faster than the work: with the classes, and along a stream."""

import functools
import itertools
import statistics
from collections.abc import Iterator

import psutil
import torch

import fastta
from speed.clock import Contender, Row, check_agreement, race, seconds
from speed.steps import bare_read
from speed.workload import ENTRIES_WHEN_UNFILLED, METHODS, Cache, Workload, bytes_to_read

DIM, BLOCK, STAGES = 512, 256, 10
# Relative to the largest of --classes. From 1,000 they reach ImageNet-21k's 21,841 classes, a
# stream of 500,000 steps, and a soak of a million.
CLASS_FACTORS, STREAM_FACTOR, SOAK_FACTOR = (1, 10, 21.841), 500, 1000
SOAK_CLASSES, SOAK_DIM = 16, 128


def run_classes(device: torch.device, class_counts: list[int]) -> Iterator[Row]:
    for factor, completion in itertools.product(CLASS_FACTORS, ("none", "text")):
        yield _with_classes(Workload(round(factor * max(class_counts)), DIM, device), completion)


def run_stream(device: torch.device, class_counts: list[int]) -> Iterator[Row]:
    """ROSE in blocks, on features that never repeat."""
    workload = Workload(max(class_counts), DIM, device)
    cache = fastta.RoseCache(workload.text)
    cache.step(workload.stream_from_empty(10 * workload.classes))
    length = STREAM_FACTOR * workload.classes // STAGES**2
    out = torch.zeros(length, workload.classes, device=device)
    for stage in range(1, STAGES + 1):
        calls = (
            functools.partial(cache.step, workload.stream(length), out=out) for _ in range(STAGES)
        )
        time = statistics.median(seconds(call, device) for call in calls)
        yield {
            "steps": stage * STAGES * length,
            "µs a feature": 1e6 * time / length,
            "MiB in use": _memory(device),
        }


def run_soak(device: torch.device, class_counts: list[int]) -> Iterator[Row]:
    """Single steps on a small cache, where a leak of a few bytes a call would show."""
    workload = Workload(SOAK_CLASSES, SOAK_DIM, device)
    length = SOAK_FACTOR * max(class_counts) // STAGES**2
    for method, make in METHODS.items():
        cache, times, memory = make(workload.text), [], []
        for _ in range(STAGES**2):
            times.append(
                seconds(functools.partial(_step_each, cache, workload.stream(length)), device)
            )
            memory.append(_memory(device))
        _check_against_rebuilt(method, cache, workload)
        yield {
            "method": method,
            "steps": cache.stats()["steps"],
            "µs, first tenth": 1e6 * statistics.median(times[:STAGES]) / length,
            "µs, last tenth": 1e6 * statistics.median(times[-STAGES:]) / length,
            "MiB gained after the first tenth": memory[-1] - memory[STAGES - 1],
        }


def _step_each(cache: Cache, features: torch.Tensor) -> None:
    for feature in features:
        cache.step(feature)


def _check_against_rebuilt(method: str, cache: Cache, workload: Workload) -> None:
    """The graph, updated by differences all this time, must equal one built from the entries."""
    if cache.options.get("completion") != "graph":
        return
    rebuilt, state = METHODS[method](workload.text), cache.state_dict()
    entries = {name: tensor for name, tensor in state.items() if not name.startswith("graph.")}
    rebuilt.load_state_dict(rebuilt.state_dict() | entries)
    gram = rebuilt.state_dict()["graph.gram"]
    check_agreement("a rebuilt graph", state["graph.gram"], gram, 1e-9 * gram.abs().max().item())


def _with_classes(workload: Workload, completion: str) -> Row:
    device, made = workload.device, []
    features = workload.stream(BLOCK)
    before = _memory(device)
    building = seconds(
        lambda: made.append(fastta.RoseCache(workload.text, completion=completion)), device
    )
    (cache,) = made
    memory = _memory(device) - before
    _fill(cache, workload)

    floor = bare_read(bytes_to_read(cache), device)
    steps = features[: 202 if device.type == "cuda" else 8].unbind()
    step, read = race({}, [Contender("fastta", cache.step), floor], steps, device)
    block = min(seconds(lambda: cache.step(features), device) for _ in range(2))
    return {
        "C": workload.classes,
        "completion": completion,
        "s to build": building,
        "MiB": memory,
        "MiB read a step": bytes_to_read(cache) / 2**20,
        "µs a step": step["µs back to back"],
        "× floor": step["µs back to back"] / read["µs back to back"],
        "µs a feature in a block": 1e6 * block / BLOCK,
    }


def _fill(cache: Cache, workload: Workload) -> None:
    """Leave a quarter of the classes unfilled. Stepping there would take minutes at this size."""
    state = cache.state_dict()
    entries, positions = state["slots.features"], state["slots.positions"]
    for slot in range(entries.shape[1]):
        labels = workload.everyone if slot < ENTRIES_WHEN_UNFILLED else workload.common
        entries[labels, slot] = workload.features(labels)
        positions[labels, slot] = 0
    state["noise_dots"] = (entries @ state["noise"].T).permute(2, 0, 1)
    state["slots.tally"][0] = 1
    cache.load_state_dict(state)


def _memory(device: torch.device) -> float:
    """MiB: what the process holds on the CPU, or what its tensors hold on a GPU."""
    if device.type == "cuda":
        return torch.cuda.memory_allocated(device) / 2**20
    return psutil.Process().memory_info().rss / 2**20
