"""The joint method: every image of a collection helps to label the others. See docs/joint.md."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fastta.core.tensors import product

NEIGHBOURS = 16
ROUNDS = 5
LABEL_WEIGHT = 5.0


def embed(spaces: list[Tensor], rows: list[Tensor]) -> Tensor:
    """`rows` whitened by the statistics of `spaces`, and joined at unit length."""
    parts = []
    for weight, space, row in zip((1.0, 2.0), spaces, rows, strict=False):
        count, dim = space.shape
        mean = space.mean(0)
        values, vectors = torch.linalg.eigh(product((space - mean).T, (space - mean).T))
        ridge = 2 * (1 + dim / max(count, 1)) * values.mean() + 1e-12
        whitened = product(row - mean, (vectors / (values + ridge).sqrt()).T)
        parts.append(weight**0.5 * normalize(whitened, dim=1))
    return normalize(torch.cat(parts, 1), dim=1)


@dataclass(frozen=True)
class Fit:
    logits: Tensor
    beliefs: Tensor
    bias: Tensor
    trust: float


def fit(
    zero_shot: Tensor,
    embedding: Tensor,
    near: Tensor,
    cosines: Tensor,
    labels: Tensor,
    kept: Tensor,
) -> Fit:
    """`labels` has a row of class shares for each point, all zero where there is no label."""
    classes, kept_count = zero_shot.shape[1], int(kept.sum())
    p = zero_shot.softmax(1) * kept[:, None]
    pairs = max(kept_count * (kept_count - 1), 1)
    crowding = classes * float(p.sum(0).square().sum() - p.square().sum()) / pairs
    excess = (crowding - 1.8) / 0.8
    pull = max(excess, -1) / 2 if excess < 0 else min(excess / 2, 1)
    trust = kept_count * crowding / (kept_count * crowding + 6 * classes)
    weights = cosines.clamp(min=0).square()
    degree = weights.sum(1).index_add(0, near.flatten(), weights.flatten())
    degree = degree + degree.mean() / 10 + 1e-12
    is_labelled = labels.sum(1, keepdim=True) > 0
    logits, bias, q = zero_shot, zero_shot.new_zeros(classes), p
    for _ in range(ROUNDS):
        for _ in range(3):
            sizes = (logits + bias).softmax(1)[kept].sum(0) + (2 if pull < 0 else 0.5)
            bias = (0.8 * bias if pull < 0 else 0) + pull * (sizes / sizes.mean()).log()
        q = (logits + bias).softmax(1) * kept[:, None]
        q = torch.where(is_labelled, LABEL_WEIGHT * labels, q)
        sums = product(q.T, embedding.T)
        dots = product(embedding, sums) - q
        lengths = (sums.square().sum(1) - 2 * q * dots - q.square()).clamp(min=0)
        votes = torch.zeros_like(q)
        for column in range(near.shape[1]):
            votes += weights[:, column, None] * q[near[:, column]]
            votes.index_add_(0, near[:, column], weights[:, column, None] * q)
        logits = zero_shot + trust * (9 * dots / (1 + lengths).sqrt() + 6 * votes / degree[:, None])
    return Fit((logits + bias) / (1 + trust), q, bias, trust)


def extend(
    fitted: Fit, embedding: Tensor, zero_shot: Tensor, new: Tensor, near: Tensor, cosines: Tensor
) -> Tensor:
    """The logits of images that took no part in the fit."""
    sums = product(fitted.beliefs.T, embedding.T)
    means = product(new, sums) / (1 + sums.square().sum(1)).sqrt()
    weights = cosines.clamp(min=0).square()
    votes = (weights[..., None] * fitted.beliefs[near]).sum(1)
    votes = votes / (1.1 * weights.sum(1, keepdim=True) + 1e-12)
    logits = zero_shot + fitted.trust * (9 * means + 6 * votes)
    return (logits + fitted.bias) / (1 + fitted.trust)
