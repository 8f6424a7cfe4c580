"""TransCLIP (Zanella et al., NeurIPS 2024) and StatA (Zanella et al., CVPR 2025).

Both fit a Gaussian with a diagonal covariance to each class of a whole set. They take turns between
that and assigning the images, by text, likelihood and neighbours. The values are their authors'.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fastta.core.options import Options, choice, number
from fastta.core.tensors import unit, wide_dtype
from fastta.methods.cache.slots import MAX_LOGIT_SCALE
from fastta.methods.contract import Can, declare
from fastta.methods.joint.search import find_neighbours

_ROUNDS, _ASSIGNMENTS_A_ROUND = 10, 5
_NEIGHBOURS = 3
_LIKELIHOOD_TEMPERATURE = 50
_FIRST_IMAGES = 8  # of each class, which make TransCLIP's first mean
_TINY = 1e-12


@dataclass(frozen=True, kw_only=True)
class TransductiveOptions(Options):
    # In place of the model's logit scale, which the authors fix at CLIP's.
    text_scale: float = number(100.0, 0.001, MAX_LOGIT_SCALE)


@dataclass(frozen=True, kw_only=True)
class TransClipOptions(TransductiveOptions):
    start: str = choice("images", "text")


class _Gaussians(NamedTuple):
    means: Tensor  # (C, d)
    variances: Tensor  # (C, d)

    def log_likelihood(self, x: Tensor) -> Tensor:
        variances = self.variances.clamp(min=_TINY)
        constants = (self.means.square() / variances + variances.log()).sum(1)
        return x @ (self.means / variances).T - (x.square() @ (1 / variances).T + constants) / 2


def _scatter(x: Tensor, shares: Tensor, means: Tensor) -> Tensor:
    """(C, d): the squared deviations from each class's mean, summed with the images' shares."""
    counts = shares.sum(0)[:, None]
    return shares.T @ x.square() - 2 * means * (shares.T @ x) + counts * means.square()


class _Transductive(ABC):
    def __init__(self, text: Tensor, **options: Any) -> None:
        self._text = unit(text.detach().to(wide_dtype(text.device)))
        self._scale = TransductiveOptions(**options).text_scale

    def step(self, features: Tensor) -> Tensor:
        x = unit(features.detach().to(self._text))
        zero_shot = self._scale * x @ self._text.T
        shares = zero_shot.softmax(1)
        near = find_neighbours(x.float(), _NEIGHBOURS)
        indices, cosines = near.indices, near.cosines
        gaussians = first = self._start(x, shares)
        for _ in range(_ROUNDS + 1):
            alone = zero_shot + gaussians.log_likelihood(x) / _LIKELIHOOD_TEMPERATURE
            for _ in range(_ASSIGNMENTS_A_ROUND):
                logits = alone + _votes(shares, indices, cosines) / (2 * _NEIGHBOURS)
                shares = logits.softmax(1)
            gaussians = self._fit(x, shares, first)
        return logits.log_softmax(1).float()

    @abstractmethod
    def _start(self, x: Tensor, shares: Tensor) -> _Gaussians:
        """The Gaussians from zero-shot's probabilities."""

    @abstractmethod
    def _fit(self, x: Tensor, shares: Tensor, first: _Gaussians) -> _Gaussians:
        """The Gaussians after an assignment."""


def _votes(shares: Tensor, indices: Tensor, cosines: Tensor) -> Tensor:
    """An image hears its neighbours, and those whose neighbour it is."""
    votes = torch.zeros_like(shares)
    for neighbour, weight in zip(indices.T, cosines.T[:, :, None], strict=True):
        votes += weight * shares[neighbour]
        votes.index_add_(0, neighbour, weight * shares)
    return votes


class TransClip(_Transductive):
    """All classes share one covariance.

    The means start at each class's surest images or, as in StatA's comparison, at its text.
    """

    def __init__(self, text: Tensor, **options: Any) -> None:
        checked = TransClipOptions(**options)
        super().__init__(text, text_scale=checked.text_scale)
        self._from_images = checked.start == "images"

    def _start(self, x: Tensor, shares: Tensor) -> _Gaussians:
        means = self._text
        if self._from_images:
            surest = shares.topk(min(_FIRST_IMAGES, len(x)), dim=0)
            means = _direction((surest.values[..., None] * x[surest.indices]).sum(0))
        return _Gaussians(means, torch.full_like(means, 1 / x.shape[1]))

    def _fit(self, x: Tensor, shares: Tensor, first: _Gaussians) -> _Gaussians:
        means = _direction(shares.T @ x)
        return _Gaussians(means, (_scatter(x, shares, means).sum(0) / len(x)).expand_as(means))


class StatA(_Transductive):
    """Each class is anchored to a Gaussian around its text, which weighs as much as one image."""

    def _start(self, x: Tensor, shares: Tensor) -> _Gaussians:
        variances = _scatter(x, shares, self._text).sum(0) / len(x)
        return _Gaussians(self._text, variances.expand_as(self._text))

    def _fit(self, x: Tensor, shares: Tensor, first: _Gaussians) -> _Gaussians:
        sizes = shares.argmax(1).bincount(minlength=len(self._text)).to(x)[:, None]
        trust = sizes / (sizes + 1)
        means = _direction(first.means.lerp(_direction(shares.T @ x), trust))
        own = _scatter(x, shares, means) / shares.sum(0).clamp(min=_TINY)[:, None]
        return _Gaussians(
            means, (first.variances + (first.means - means).square()).lerp(own, trust)
        )


def _direction(sums: Tensor) -> Tensor:
    """Unit rows, and zeros for a class with no share in any image."""
    return F.normalize(sums, eps=torch.finfo(sums.dtype).tiny)


TRANSCLIP = declare(TransClip, TransClipOptions, Can.NOTHING, sees_whole_set=True)
STATA = declare(StatA, TransductiveOptions, Can.NOTHING, sees_whole_set=True)
