"""The latest rows, which each refit labels again, and the graph that links the alike ones."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from fastta.core.tensors import product
from fastta.methods.gaussian.settings import GaussianSettings
from fastta.methods.gaussian.sums import ClassSums
from fastta.methods.gaussian.trend import votes

GOOD_FIT, BEST_FIT = 0.75, 0.95  # quantiles, high enough that many strays leave them in place
LEAST_LABEL = 1e-20  # subnormal numbers would make a product many times slower on a CPU


@dataclass(frozen=True)
class Window:
    """A run of stream positions. One that was not learned from has a row of zeros and no weight."""

    rows: Tensor  # (n, D), joined
    zero_shot: Tensor  # (n, C)
    added: Tensor  # (n, C): what has been learned about each row, in logits
    is_learned: Tensor  # (n, 1)
    weights: Tensor  # (n, 1): near 1, or near 0 for an image that seems to be of no class

    @classmethod
    def of(
        cls, rows: Tensor, zero_shot: Tensor, added: Tensor, settings: GaussianSettings
    ) -> "Window":
        """An image of no class fits its best name far less well than the others fit theirs."""
        is_learned = rows.any(1, keepdim=True)
        fits = zero_shot.amax(1, keepdim=True).where(is_learned, torch.nan)
        ascending, count = fits.flatten().sort().values, is_learned.sum()  # NaN comes last
        good, best = (_quantile(ascending, count, share) for share in (GOOD_FIT, BEST_FIT))
        # Where even the good fits differ widely, a poor one means less.
        tolerance = ((best - good) / settings.usual_spread).clamp(min=1)
        weights = ((fits - good) / tolerance + settings.stray_gap).sigmoid_().nan_to_num_()
        return cls(rows, zero_shot, added, is_learned, weights)

    def __getitem__(self, part: slice) -> "Window":
        return Window(*(tensor[part] for tensor in vars(self).values()))

    def labels(self, sharpness: float) -> Tensor:
        """(n, C): soft labels, each of which sums to its row's weight."""
        labels = (self.zero_shot + self.added).mul_(sharpness).softmax(1).mul_(self.weights)
        return torch.threshold_(labels, LEAST_LABEL, 0)

    def reach(self, settings: GaussianSettings) -> Tensor:
        return (settings.reach_sharpness * self.zero_shot).softmax(1).mul_(self.weights).sum(0)

    def sums(self, settings: GaussianSettings) -> ClassSums:
        labels = self.labels(settings.label_sharpness)
        return ClassSums(
            shares=votes(self.zero_shot, settings).mul_(self.weights).sum(0),
            reach=self.reach(settings),
            counts=labels.sum(0),
            by_class=product(labels.T, self.rows.T),
        )


@dataclass(frozen=True)
class Graph:
    """Each row's nearest others in the window."""

    neighbours: Tensor  # (n, k)
    weights: Tensor  # (n, k): they sum to 1, or to 0 for a row with no neighbours

    @classmethod
    def of(cls, whitened: Tensor, settings: GaussianSettings) -> "Graph":
        units = normalize(whitened)
        cosines = product(units, units)
        # A row and its copies would only confirm each other.
        cosines.masked_fill_(cosines > settings.copy_cosine, 0)
        nearest, neighbours = cosines.topk(settings.neighbours + 1)
        # The last neighbour weighs nothing, so a near tie for its place changes no result.
        weights = nearest.clamp_(min=0) - nearest[:, -1:]
        return cls(neighbours, normalize(weights, p=1, eps=settings.least_link))

    def mean_around(self, values: Tensor) -> Tensor:
        """For each row, the weighted mean of its neighbours' rows of `values`."""
        return embedding_bag(self.neighbours, values, per_sample_weights=self.weights, mode="sum")


def _quantile(ascending: Tensor, count: Tensor, share: float) -> Tensor:
    """(1,): of the first `count` values. torch's own needs float64, which some devices lack."""
    rank = (share * (count - 1).clamp(min=0).float())[None]
    return ascending[rank.floor().long()].lerp(ascending[rank.ceil().long()], rank.frac())
