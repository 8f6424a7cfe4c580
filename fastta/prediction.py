"""What a Classifier says about one image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

NO_FEATURE = "the model gave no finite feature"


@dataclass(frozen=True, kw_only=True, eq=False)
class Prediction:
    """One image's result. With an `error`, every field but `path` is None."""

    path: str | None = None  # None for a PIL image
    label: str | None = None  # None below `min_similarity` too
    index: int | None = None  # of `label` among the classes
    confidence: float | None = None  # the highest probability
    probabilities: Tensor | None = field(default=None, repr=False)  # (C,), on the CPU
    similarity: float | None = None  # the highest cosine to a class, before adaptation
    uncertainty: float | None = None  # RTA's, from 0 to 1
    error: str | None = None


@dataclass(frozen=True)
class Scores:
    """A batch's results, still on the device."""

    logits: Tensor
    similarity: Tensor
    rejected: Tensor
    uncertainty: Tensor | None

    def predictions(self, names: Sequence[str], paths: Sequence[str | None]) -> list[Prediction]:
        logits = self.logits.detach().float().cpu()
        probabilities, indices = torch.softmax(logits, -1), logits.argmax(-1).tolist()
        confidences = probabilities.amax(-1).tolist()
        similarities, rejected = self.similarity.tolist(), self.rejected.tolist()
        uncertainties = (
            [None] * len(paths) if self.uncertainty is None else self.uncertainty.tolist()
        )

        def prediction(row: int, path: str | None) -> Prediction:
            if math.isnan(confidences[row]):
                return Prediction(path=path, error=NO_FEATURE)
            return Prediction(
                path=path,
                label=None if rejected[row] else names[indices[row]],
                index=None if rejected[row] else indices[row],
                confidence=confidences[row],
                probabilities=probabilities[row].clone(),
                similarity=similarities[row],
                uncertainty=uncertainties[row],
            )

        return [prediction(row, path) for row, path in enumerate(paths)]
