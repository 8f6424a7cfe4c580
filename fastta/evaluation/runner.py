"""Runs one method over one stream, and records what it says about each image."""

from collections import defaultdict
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.evaluation.meter import PeakMemory, Stopwatch
from fastta.evaluation.metrics import label_ranks
from fastta.evaluation.trace import Trace
from fastta.methods.adapter import Adapter
from fastta.methods.contract import Can
from fastta.methods.factory import MethodSpec

# Logits are reduced a chunk at a time, so memory does not grow with the stream.
CHUNK = 1024


@dataclass(frozen=True)
class Inputs:
    """A stream, in order, and what pooling and tuning it cost."""

    text: Tensor  # (C, d) unit rows, on the device that runs the method
    logit_scale: float
    features: Tensor  # (N, d) unit rows, on the CPU
    aux: Tensor | None = None
    cosines: Tensor | None = None  # (N, C), to the tuned prompts
    seconds: float = 0.0
    peak_bytes: int = 0

    def adapter(self, spec: MethodSpec) -> Adapter:
        aux_dim = None if self.aux is None else self.aux.shape[1]
        return Adapter(
            spec, self.text, self.logit_scale, length=len(self.features), aux_dim=aux_dim
        )

    def on_device(self, rows: slice = slice(None)) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """Copies of some features, aux features and cosines, which a method may write to."""
        device = self.text.device
        aux, cosines = (
            t if t is None else t[rows].to(device, copy=True) for t in (self.aux, self.cosines)
        )
        return self.features[rows].to(device, copy=True), aux, cosines


def run_stream(adapter: Adapter, inputs: Inputs, rows: Tensor, labels: Tensor) -> Trace:
    method, watch = adapter.method, Stopwatch(inputs.text.device)
    size = len(labels) if adapter.spec.sees_whole_set else CHUNK
    recorded: dict[str, list[Tensor]] = defaultdict(list)
    with PeakMemory(inputs.text.device) as memory:
        for first in range(0, len(labels), size):
            chunk = slice(first, first + size)
            features, aux, tuned = inputs.on_device(chunk)
            scores = adapter.step(features, tuned=tuned, aux=aux, meter=watch)
            some_class, logits = labels[chunk].clamp(min=0), scores.logits.float()
            recorded["ranks"].append(label_ranks(logits, some_class))
            recorded["zero_shot_ranks"].append(label_ranks(scores.cosines, some_class))
            recorded["predicted"].append(logits.argmax(1).masked_fill(logits.isnan().any(1), -1))
            recorded["confidence"].append(logits.softmax(1).amax(1).nan_to_num(0))
            recorded["similarity"].append(scores.similarity.nan_to_num(-1))
            if scores.uncertainty is not None:
                recorded["uncertainty"].append(scores.uncertainty.nan_to_num(1))

    columns = {name: torch.cat(chunks).cpu() for name, chunks in recorded.items()}
    return Trace(
        rows=rows,
        labels=labels,
        uncertainty=columns.pop("uncertainty", None),
        held=method.positions().cpu() if Can.SHOW_ENTRIES in adapter.can else None,
        replacements=adapter.stats().get("replacements"),
        seconds=inputs.seconds + watch.seconds,
        peak_bytes=max(memory.bytes, inputs.peak_bytes),
        **columns,
    )
