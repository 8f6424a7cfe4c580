"""The images that a threshold was set from, kept so that it can follow a change of classes."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.threshold import threshold_from
from fastta.state.layout import Field, check_state, renumbered_indices, rows_in

MOST_IMAGES = 1000
LEAST_IMAGES = 2
SAME_CLASS = 0.999  # the cosine between two encodings of one class's prompts


@dataclass(frozen=True)
class Calibration:
    """Its tensors are on the CPU."""

    features: Tensor  # (n, d), unit rows
    classes: Tensor  # (n,): the class that each belongs to, or −1 while that is not listed
    text: Tensor  # (n, d): the text feature of that class
    keep: Tensor  # (): the share of such images that should pass

    @classmethod
    def of(cls, features: Tensor, text: Tensor, keep: float) -> "Calibration":
        stride = 1 + max(0, len(features) - 1) // MOST_IMAGES
        kept = features[::stride].to("cpu", copy=True)
        classes = product(kept, text.cpu()).argmax(1)
        return cls(kept, classes, text.cpu()[classes], kept.new_tensor(keep, dtype=torch.float64))

    @classmethod
    def without_images(cls) -> "Calibration":
        """For a threshold whose images were not kept. A change of classes turns it off."""
        nothing = torch.zeros(0, dtype=torch.float32, device="cpu")
        return cls(nothing.view(0, 0), nothing.long(), nothing.view(0, 0), nothing.double().sum())

    @classmethod
    def read(cls, state: Mapping[str, Tensor], classes: int, dim: int) -> "Calibration | None":
        """From any tensors of a saved state that `tensors` gave."""
        count = rows_in(state, "calibration.classes")
        rows = Field((count, dim if count else 0), bounds=(-2, 2))
        layout = {
            "calibration.features": rows,
            "calibration.classes": Field((count,), torch.int64, bounds=(-1, classes - 1)),
            "calibration.text": rows,
            "calibration.keep": Field((), torch.float64, bounds=(0, 1)),
        }
        if not (own := {name: state[name] for name in layout if name in state}):
            return None
        check_state(own, layout)
        return cls(*(own[n].detach().to("cpu", f.dtype, copy=True) for n, f in layout.items()))

    def tensors(self) -> dict[str, Tensor]:
        return {f"calibration.{name}": tensor for name, tensor in vars(self).items()}

    def for_classes(self, text: Tensor, previous: Sequence[int | None]) -> "Calibration":
        """An image whose class is lost stops counting, until that class comes back."""
        if not len(self.classes):
            return self
        text = text.cpu()
        belongs = renumbered_indices(self.classes, previous) >= 0
        belongs |= product(self.text, text).amax(1) >= SAME_CLASS
        best = product(self.features, text).argmax(1)
        their_text = text[best].where(belongs[:, None], self.text)
        return replace(self, classes=best.where(belongs, -1), text=their_text)

    def threshold(self) -> float | None:
        """None, with a warning, if too few of the images belong to the classes."""
        similarities = (self.features * self.text).sum(1)[self.classes >= 0]
        if len(similarities) >= LEAST_IMAGES:
            return threshold_from(similarities, float(self.keep))
        warnings.warn(
            "min_similarity was calibrated for other classes, and is off now: calibrate again",
            stacklevel=2,
        )
        return None
