"""What happened to each image of one stream, and the measures that follow from it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.evaluation import metrics

CURVE_POINTS = 100


@dataclass(frozen=True)
class Trace:
    """One method on one order. The tensors are on the CPU, with an entry a stream position."""

    rows: Tensor  # the image's row in its data set
    labels: Tensor
    ranks: Tensor  # of the label among the logits: 0 is right
    zero_shot_ranks: Tensor  # the same, for these features with no adaptation
    predicted: Tensor  # -1 where the logits are NaN
    confidence: Tensor
    similarity: Tensor
    uncertainty: Tensor | None
    held: Tensor | None  # (C, K): the stream positions in the cache at the end, -1 where empty
    replacements: int | None
    seconds: float
    peak_bytes: int

    def measures(self) -> dict[str, float | None]:
        """The figures of this run, with None for those that it does not have."""
        known = self.labels >= 0
        right, confidence = self.ranks[known] == 0, self.confidence[known]
        change = right.double() - (self.zero_shot_ranks[known] == 0).double()
        held_labels, held_classes = self.entries()[1:]
        doubt, replaced = self.uncertainty, self.replacements
        values = {
            "images": len(right),
            "top1": metrics.percent(right),
            "top5": metrics.percent(self.ranks[known] < 5),
            "zero_shot": metrics.percent(self.zero_shot_ranks[known] == 0),
            "gain": 100 * change.mean().item(),
            "gain_margin": 196 * change.std(correction=0).item() / math.sqrt(len(change)),
            "ece": metrics.calibration_error(confidence, right),
            "auroc": metrics.auroc(confidence, right),
            "uncertainty_auroc": None if doubt is None else metrics.auroc(doubt[known], ~right),
            "no_class_auroc": metrics.auroc(self.similarity, known),
            "purity": metrics.percent(held_labels == held_classes),
            "no_class_entries": None if known.all() else metrics.percent(held_labels < 0),
            "replacement_rate": None if replaced is None else 100 * replaced / len(known),
            "seconds": self.seconds,
            "microseconds_an_image": 1e6 * self.seconds / len(known),
            "peak_memory_mib": self.peak_bytes / 2**20,
        }
        return {name: None if x is None or math.isnan(x) else x for name, x in values.items()}

    def entries(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each entry of the cache: its row, its label, and the class that holds it."""
        held = torch.empty(0, 0, dtype=torch.long) if self.held is None else self.held
        classes, slots = (held >= 0).nonzero(as_tuple=True)
        positions = held[classes, slots]
        return self.rows[positions], self.labels[positions], classes

    def curves(self) -> Tensor:
        """(2, 100): accuracy so far, ours and zero-shot's, after each hundredth of the stream."""
        right = torch.stack([self.ranks, self.zero_shot_ranks])[:, self.labels >= 0] == 0
        seen = (torch.arange(1, CURVE_POINTS + 1) * right.shape[1] - 1) // CURVE_POINTS + 1
        return 100 * right.double().cumsum(1)[:, seen - 1] / seen

    def calibration(self) -> Tensor:
        """(3, 15): the count, summed confidence and number right in each bin of confidence."""
        known = self.labels >= 0
        return torch.stack(metrics.calibration_bins(self.confidence[known], self.ranks[known] == 0))

    def by_class(self, class_count: int) -> Tensor:
        """(3, C): each class's images, and how many of them we and zero-shot got right."""
        known = self.labels >= 0
        counted = (known, known & (self.ranks == 0), known & (self.zero_shot_ranks == 0))
        return torch.stack([self.labels[rows].bincount(minlength=class_count) for rows in counted])
