"""ADAPT (Zhang et al., NeurIPS 2025), for a stream and for a whole set, with its authors' values.

Each class has a bank of the images that zero-shot gave to it most surely. The banks make a Gaussian
for each class, with one covariance for all, and zero-shot's logits shrink where those disagree.
"""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core.options import Options, integer, number
from fastta.core.tensors import product, unit
from fastta.methods.baselines.stepwise import EVERY_STEPWISE_CAN, Stepwise, StepwiseOptions
from fastta.methods.cache.slots import MAX_LOGIT_SCALE
from fastta.methods.contract import Can, declare

# The authors give a temperature for each data set, and no default. Ours is their commonest.
ADAPT_TEMPERATURES = {
    **dict.fromkeys(["aircraft", "caltech101", "eurosat", "food101", "pets", "imagenet-r"], 100),
    **dict.fromkeys(["cars", "dtd", "flowers102", "sun397"], 60),
    "ucf101": 70,
    "imagenet": 20,
    "imagenet-sketch": 20,
    "imagenet-v2": 30,
    "imagenet-a": 40,
    "imagenet-c": 10,
}

_LEAST_VARIANCE = 1e-6  # below this, the banks hold one image or copies of it


@dataclass(frozen=True, kw_only=True)
class AdaptOptions(Options):
    bank_size: int = integer(16, 1, 10_000)
    image_share: float = number(0.9, 0, 1)  # of a class's mean; the rest is its text
    temperature: float = number(100, 0.001, 1e6)
    # In place of the model's logit scale, which the authors fix at CLIP's.
    text_scale: float = number(100.0, 0.001, MAX_LOGIT_SCALE)


@dataclass(frozen=True, kw_only=True)
class TransductiveAdaptOptions(AdaptOptions):
    bank_size: int = integer(6, 1, 10_000)


class Adapt(Stepwise):
    """An image that enters a bank costs a factorisation of the d × d covariance."""

    def __init__(self, text: Tensor, **options: Any) -> None:
        self._options = AdaptOptions(**options)
        super().__init__(text, StepwiseOptions(logit_scale=self._options.text_scale))
        (classes, width), size = text.shape, self._options.bank_size
        self._banks = self._text.new_zeros(classes, size, width)
        self._confidences = self._text.new_zeros(classes, size)
        self._entropies = self._text.new_full((classes, size), math.inf)  # inf in an empty slot
        self._bank_sums = torch.zeros_like(self._text)  # weighted by confidence
        self._means = self._text.clone()
        # Of the banked images' deviations from their means: the sum, and that of outer products.
        self._total, self._squares = self._text.new_zeros(width), self._text.new_zeros(width, width)
        self._root = _covariance_root(self._squares, 0)
        self._whitened_means = _whitened(self._means, self._root)
        self._votes = self._text.new_zeros(classes)

    def _predict_and_learn(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        self._seen += 1
        self._learn(feature, zero_shot)
        return self._predict(feature, zero_shot)

    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        scores = _discriminant(_whitened(feature[None], self._root), self._whitened_means)[0]
        return _shrunk(zero_shot, scores, self._votes, self._options.temperature)

    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        label, entropy = int(zero_shot.argmax()), _entropy(zero_shot)
        slot = int(self._entropies[label].argmax())
        if entropy >= self._entropies[label, slot]:
            return
        before, confidence = self._deviations(label), zero_shot.softmax(0)[label]
        self._banks[label, slot] = feature
        self._confidences[label, slot], self._entropies[label, slot] = confidence, entropy
        self._bank_sums[label] = product(self._confidences[label], self._banks[label].T)

        # The new image counts twice: in the bank, and for itself.
        weight = self._confidences[label].sum() + confidence
        mean = (self._bank_sums[label] + confidence * feature) / weight
        self._means[label] = self._text[label].lerp(mean, self._options.image_share)

        banked = int(self._entropies.isfinite().sum())
        self._refit(before, self._deviations(label), banked)
        # As in the authors' code, an image that enters no bank gets the votes of the last that did.
        self._votes = _votes(feature, self._bank_sums, banked)

    def _deviations(self, label: int) -> Tensor:
        return self._banks[label][self._entropies[label].isfinite()] - self._means[label]

    def _refit(self, before: Tensor, after: Tensor, banked: int) -> None:
        """One class's deviations have changed, and the others' have not."""
        self._total += after.sum(0) - before.sum(0)
        self._squares += product(torch.cat([after, -before]).T, torch.cat([after, before]).T)
        scatter = self._squares.addr(self._total, self._total, alpha=-1 / banked)
        self._root = _covariance_root(scatter, banked)
        self._whitened_means = _whitened(self._means, self._root)


class TransductiveAdapt:
    """The banks are filled from the whole set, and every image has a share in every mean."""

    def __init__(self, text: Tensor, **options: Any) -> None:
        self._options = TransductiveAdaptOptions(**options)
        self._text = unit(text.detach()).float()

    def step(self, features: Tensor) -> Tensor:
        x = unit(features.detach().to(self._text.device)).float()
        zero_shot = self._options.text_scale * product(x, self._text)
        shares, labels = zero_shot.softmax(1), zero_shot.argmax(1)
        in_bank = self._banks(labels, _entropy(zero_shot))
        is_banked = in_bank.any(1)

        weights = shares * (1 + in_bank)
        means = product(weights.T, x.T) / weights.sum(0)[:, None]
        means = self._text.lerp(means, self._options.image_share)
        means = means.where(in_bank.any(0)[:, None], self._text)

        deviations = x[is_banked] - means[labels[is_banked]]
        centred = (deviations - deviations.mean(0)).T
        root = _covariance_root(product(centred, centred), len(deviations))
        scores = _discriminant(_whitened(x, root), _whitened(means, root))
        votes = _votes(x, product((shares * in_bank).T, x.T), len(deviations))
        return _shrunk(zero_shot, scores, votes, self._options.temperature)

    def _banks(self, labels: Tensor, entropies: Tensor) -> Tensor:
        """(N, C): whether an image is in a class's bank."""
        is_own = labels[:, None] == torch.arange(len(self._text), device=labels.device)
        size = min(self._options.bank_size, len(labels))
        surest = entropies[:, None].where(is_own, math.inf).topk(size, dim=0, largest=False)
        return is_own & torch.zeros_like(is_own).scatter(0, surest.indices, True)


def _entropy(logits: Tensor) -> Tensor:
    return -(logits.softmax(-1) * logits.log_softmax(-1)).sum(-1)


def _covariance_root(scatter: Tensor, count: int) -> Tensor:
    """The Cholesky factor of (scatter + variance × I) / d, a ridge estimate from `count` images."""
    variance = scatter.trace() / max(count - 1, 1)
    if variance < _LEAST_VARIANCE:
        return torch.eye(len(scatter)).to(scatter)
    covariance = scatter / len(scatter)
    covariance.diagonal().add_(variance / len(scatter))
    return torch.linalg.cholesky(covariance)


def _whitened(rows: Tensor, root: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(root, rows.T, upper=False).T


def _discriminant(whitened: Tensor, whitened_means: Tensor) -> Tensor:
    return product(whitened, whitened_means) - whitened_means.square().sum(1) / 2


def _votes(features: Tensor, bank_sums: Tensor, banked: int) -> Tensor:
    return product(features, bank_sums) / (2 * banked)


def _shrunk(zero_shot: Tensor, scores: Tensor, votes: Tensor, temperature: float) -> Tensor:
    """The class that the banks favour keeps its logit, and the others' move towards zero."""
    favour = scores / temperature + votes
    return zero_shot * (favour - favour.amax(-1, keepdim=True)).exp()


ADAPT = declare(Adapt, AdaptOptions, EVERY_STEPWISE_CAN)
TRANSDUCTIVE_ADAPT = declare(
    TransductiveAdapt, TransductiveAdaptOptions, Can.NOTHING, sees_whole_set=True
)
