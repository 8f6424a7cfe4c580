"""A user's labels, by point."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class LabelledPoints:
    """The points that have labels, in order. Copies of an image may have different ones."""

    points: Tensor  # (L,)
    shares: Tensor  # (L, C + 1): each label's share of a point's labels; the last is "no class"

    @classmethod
    def of(cls, points: Tensor, labels: Tensor, classes: int) -> "LabelledPoints":
        """`labels` are classes, or −1 for no class. Those whose point is −1 are left out."""
        labelled, row = points[points >= 0].unique(return_inverse=True)
        counts = torch.zeros(len(labelled), classes + 1, device=points.device)
        counts.index_put_((row, labels[points >= 0]), counts.new_ones(()), accumulate=True)
        return cls(labelled, counts.div_(counts.sum(1, keepdim=True)))

    def __len__(self) -> int:
        return len(self.points)

    @property
    def by_class(self) -> Tensor:
        """(L, C): the shares without "no class"."""
        return self.shares[:, :-1]
