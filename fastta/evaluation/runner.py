"""Runs one method over one stream, and notes what it says about each image."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta import ops
from fastta.caches import RtaCache
from fastta.core.tensors import Twins, product
from fastta.evaluation.meter import PeakMemory, clock
from fastta.evaluation.metrics import label_ranks
from fastta.evaluation.trace import Trace

# Logits are reduced a chunk at a time, so memory does not grow with the stream.
CHUNK = 1024


@dataclass(frozen=True)
class Inputs:
    """A stream, in order, and what pooling and tuning it cost."""

    text: Tensor  # (C, d) unit rows, on the device that runs the method
    logit_scale: float
    features: Tensor  # (N, d) unit rows, on the CPU
    cosines: Tensor | None = None  # (N, C), to the tuned prompts
    seconds: float = 0.0
    peak_bytes: int = 0


def run_stream(cache: Any, inputs: Inputs, rows: Tensor, labels: Tensor) -> Trace:
    """Step `cache` through the stream. With no cache, the cosines themselves predict."""
    device, twins = inputs.text.device, Twins.find(inputs.text)
    notes: dict[str, list[Tensor]] = defaultdict(list)
    seconds = inputs.seconds
    with PeakMemory(device) as memory:
        for first in range(0, len(labels), CHUNK):
            chunk = slice(first, first + CHUNK)
            features = inputs.features[chunk].to(device, copy=True)
            tuned = None if inputs.cosines is None else inputs.cosines[chunk].to(device)

            start = clock(device)
            untuned = twins.tie(product(features, inputs.text))
            cosines = untuned if tuned is None else tuned
            if cache is None:
                logits = inputs.logit_scale * cosines
            else:
                start = clock(device)
                logits = (
                    cache.step(features) if tuned is None else cache.step(features, cosines=tuned)
                )
            seconds += clock(device) - start

            _check_logits(cache, logits, untuned.shape)
            some_class = labels[chunk].clamp(min=0)
            notes["ranks"].append(label_ranks(logits.detach(), some_class))
            notes["zero_shot_ranks"].append(label_ranks(untuned, some_class))
            notes["confidence"].append(logits.detach().float().softmax(1).amax(1).nan_to_num(0))
            notes["similarity"].append(untuned.amax(1).nan_to_num(-1))
            if isinstance(cache, RtaCache):
                notes["uncertainty"].append(_uncertainty(cache, cosines).nan_to_num(1))

    columns = {name: torch.cat(parts).cpu() for name, parts in notes.items()}
    return Trace(
        rows=rows,
        labels=labels,
        uncertainty=columns.pop("uncertainty", None),
        held=cache.positions().cpu() if _has(cache, "positions") else None,
        replacements=cache.stats().get("replacements") if _has(cache, "stats") else None,
        seconds=seconds,
        peak_bytes=max(memory.bytes, inputs.peak_bytes),
        **columns,
    )


def _has(cache: Any, method: str) -> bool:
    return callable(getattr(cache, method, None))


def _uncertainty(cache: RtaCache, cosines: Tensor) -> Tensor:
    options = {name: cache.options[name] for name in ("evidence", "strength", "logit_scale")}
    return ops.opinions(cosines, **options)[1]


def _check_logits(cache: Any, logits: Any, shape: torch.Size) -> None:
    if not isinstance(logits, Tensor) or logits.shape != shape:
        got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
        raise ValueError(
            f"{type(cache).__name__}.step must return a row of logits for each feature: "
            f"a tensor of shape {tuple(shape)}, not {got}"
        )
