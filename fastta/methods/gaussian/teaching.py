"""What labelled examples do to the Gaussian method's logits. See docs/gaussian.md.

The examples first judge the stream's own logits: how far to trust them at all, and which single
names mean nothing. A ridge regression then corrects what is still wrong with them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.gaussian.settings import GaussianSettings
from fastta.methods.gaussian.sums import RowSums
from fastta.methods.gaussian.whitening import spaces, whitening_of

# The candidates, of which a mean is taken, so that no rounding can tip a choice.
TRUSTS = (1, 0.7, 0.5, 0.35, 0.25, 0.17, 0.1, 0.05, 0.02)
SHARPNESSES = (0.35, 0.5, 0.7, 1, 1.4, 2, 2.8)


@dataclass(frozen=True)
class Correction:
    trust: Tensor  # (): what the stream's logits are multiplied by
    misnamed: Tensor  # (C,): the probability that a class's name means nothing
    chances: Tensor  # (C,): the logarithm of what such a class gets in its place
    directions: Tensor  # (C, D)
    offsets: Tensor  # (C,)
    sharpness: Tensor  # (): what the result is multiplied by, to calibrate it

    def apply(self, logits: Tensor, joined: Tensor) -> Tensor:
        believed = _believed(logits, self.trust, self.misnamed, self.chances)
        return self.sharpness * (believed + product(joined, self.directions) + self.offsets)


def fit_correction(
    joined: Tensor,
    labels: Tensor,
    logits: Tensor,
    sums: RowSums,
    dim: int,
    settings: GaussianSettings,
) -> Correction:
    """From the examples' rows (n, D), and the head's logits (n, C) for them.

    Columns after the `dim`-th are aux. Nothing here waits for the device.
    """
    truth = torch.zeros_like(logits).scatter_(1, labels[:, None], 1)
    coverage = truth.amax(0).mean()  # the share of the classes that have examples
    trust, misnamed = _judge_names(logits, truth, coverage, settings)
    chances = (misnamed / len(misnamed)).log()
    believed = _believed(logits, trust, misnamed, chances)
    # Examples of a few classes would draw in the images of the classes that have none.
    share = settings.least_gain_share + (1 - settings.least_gain_share) * coverage
    gain = settings.example_gain * share + settings.distrust_gain * (1 - trust)
    targets = gain * (truth - believed.softmax(1))

    centre, centred, probes = _likeness(joined, sums, dim, settings)
    # Only examples of most classes can say which are common, and the names then have to be poor.
    shared = settings.shared_likeness * coverage * (1 - trust)
    kernel = product(centred, probes) + shared
    kernel.diagonal().add_(settings.example_ridge)
    inverse = _inverse(kernel)
    weights = product(inverse, targets.T)
    directions = product(weights.T, probes.T)
    offsets = shared * weights.sum(0) - product(centre, directions)

    # Chance likeness must not be enough for a misnamed class to take images from well-named ones.
    deviations = (product(directions, sums.moments()[1].float()) * directions).sum(1).abs().sqrt()
    chances -= settings.misnamed_handicap * trust * deviations.clamp(min=1)

    left_out = believed + targets - weights / inverse.diagonal()[:, None]  # each from the others
    sharpness = _sharpness(left_out, truth, coverage, settings)
    return Correction(trust, misnamed, chances, directions, offsets, sharpness)


def _inverse(kernel: Tensor) -> Tensor:
    identity = torch.eye(len(kernel), dtype=kernel.dtype, device=kernel.device)
    root = torch.linalg.cholesky_ex(kernel).L
    half = torch.linalg.solve_triangular(root, identity, upper=False)
    return product(half.T, half.T)


def _believed(logits: Tensor, trust: Tensor, misnamed: Tensor, chances: Tensor) -> Tensor:
    """Log-probabilities, in which a class whose name means nothing has the same for any image."""
    by_name = (trust * logits).log_softmax(-1) + torch.log1p(-misnamed)
    return torch.logaddexp(by_name, chances)


def _judge_names(
    logits: Tensor, truth: Tensor, coverage: Tensor, settings: GaussianSettings
) -> tuple[Tensor, Tensor]:
    """The trust and `misnamed`: their means over the candidates, by how well each fits the labels.

    One class's examples can blame its name, and so say little about the others.
    """
    fits, misnamed_if = [], []
    for trust in TRUSTS:
        over_chance = (trust * logits).log_softmax(1) + math.log(logits.shape[1])
        if_named = (over_chance * truth).sum(0) + math.log1p(-settings.misnamed_share)
        if_misnamed = torch.full_like(if_named, math.log(settings.misnamed_share))
        prior = settings.trust_prior * (1 - coverage) ** 2 * math.log(trust)
        fits.append(torch.logaddexp(if_named, if_misnamed).sum() + prior)
        misnamed_if.append((if_misnamed - if_named).sigmoid())
    weights = torch.stack(fits).softmax(0)
    misnamed = (weights[:, None] * torch.stack(misnamed_if)).sum(0) * truth.amax(0)
    return _mean_of(TRUSTS, weights), misnamed.clamp(max=1)


def _sharpness(
    left_out: Tensor, truth: Tensor, coverage: Tensor, settings: GaussianSettings
) -> Tensor:
    """A class's only example can't be told from the others, and a few classes' say little."""
    counted = coverage * truth * (truth.sum(0) > 1)
    fits = [
        ((sharpness * left_out).log_softmax(1) * counted).sum()
        - settings.sharpness_prior * math.log(sharpness) ** 2
        for sharpness in SHARPNESSES
    ]
    return _mean_of(SHARPNESSES, torch.stack(fits).softmax(0))


def _mean_of(candidates: Sequence[float], weights: Tensor) -> Tensor:
    """Term by term, since sending the candidates to a GPU would wait for it."""
    return torch.stack([x * weight for x, weight in zip(candidates, weights, strict=True)]).sum()


def _likeness(
    joined: Tensor, sums: RowSums, dim: int, settings: GaussianSettings
) -> tuple[Tensor, Tensor, Tensor]:
    """A centre, the examples less it, and probes: x is like example i by (x − centre) · probe i.

    That is about 1 for the example itself, and 0 for an average image of the stream.
    """
    mean, covariance = sums.moments()
    centres, rows, probes = [], [], []
    for weight, columns in spaces(dim, joined.shape[1], settings.example_aux_weight):
        is_given = joined[:, columns].any(1, keepdim=True)
        given = is_given.sum().clamp(min=1)
        centre = torch.where(
            sums.seen > 0, mean[columns].float(), joined[:, columns].sum(0) / given
        )
        centred = (joined[:, columns] - centre) * is_given
        own = covariance[columns, columns]
        whitening, _ = whitening_of(own, sums, settings.likeness_ridge, settings)
        whitened = product(product(centred, whitening), whitening.T)
        plain_square = (centred.square().sum() / given).clamp(min=settings.least_variance)
        stretch = (whitened * centred).sum() / centred.square().sum().clamp(min=1e-12)
        whitened = whitened / stretch.clamp(min=1)
        centres.append(centre)
        rows.append(centred)
        probes.append(weight / plain_square * centred.lerp(whitened, settings.whitened_share))
    return torch.cat(centres), torch.cat(rows, 1), torch.cat(probes, 1)
