"""The joint method: every image of a collection helps to label the others. See docs/joint.md."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.joint.graph import Links

ROUNDS = 8
SOFTNESS = 0.65  # beliefs are softer than the logits, so that early mistakes can be undone
MEAN_WEIGHT, VOTE_WEIGHT = 14.0, 9.0
LABEL_VOTES = 6.0  # a labelled image votes as this many
CALIBRATION_ROWS = 2048


@dataclass(frozen=True)
class TaughtPoints:
    """The images that a user has given a class, each with a row of class shares."""

    images: Tensor
    shares: Tensor


@dataclass(frozen=True)
class Evidence:
    """What the images say about each class, given their beliefs."""

    beliefs: Tensor  # (N, C)
    sums: Tensor  # (C, width): the embedding, summed by belief
    lengths: Tensor  # (C,): 1 + each sum's squared length
    offsets: Tensor  # (C,)
    trust: float

    @classmethod
    def of(cls, beliefs: Tensor, embedding: Tensor, trust: float) -> "Evidence":
        sums = product(beliefs.T, embedding.T)
        lengths = 1 + sums.square().sum(1)
        # A tight class is near everything that is like it, so it is asked for more.
        among_members = lengths - 1 - torch.linalg.vector_norm(beliefs, dim=0).square()
        tightness = among_members / (lengths.sqrt() * (beliefs.sum(0) + 1))
        return cls(beliefs, sums, lengths, 0.4 * tightness, trust)


def add_evidence(
    text_logits: Tensor, embedding: Tensor, links: Links, evidence: Evidence, own: Tensor
) -> Tensor:
    """Add each image's cosine to each class's mean, and its neighbours' votes.

    `own` is each image's belief, which is taken out of the means so that it cannot confirm itself.
    """
    dots = product(embedding, evidence.sums).sub_(own)
    lengths = (own + dots).add_(dots).mul_(own).neg_().add_(evidence.lengths).clamp_(min=1)
    scores = dots.div_(lengths.sqrt_()).sub_(evidence.offsets).mul_(MEAN_WEIGHT)
    del lengths
    scores.add_(links @ evidence.beliefs, alpha=VOTE_WEIGHT)
    return scores.mul_(evidence.trust).add_(text_logits)


class TorchTables:
    """The work on N × C tables, for which there are also kernels."""

    def beliefs(self, logits: Tensor, bias: Tensor, scale: float, kept: Tensor) -> Tensor:
        """softmax(scale × logits + bias) for the kept rows, and zero for the rest."""
        return torch.add(bias, logits, alpha=scale).softmax(1).mul_(kept[:, None])

    def sizes(
        self, logits: Tensor, bias: Tensor, scale: float, kept: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The column sums of those beliefs, and of their squares."""
        beliefs = self.beliefs(logits, bias, scale, kept)
        return beliefs.sum(0), beliefs.square_().sum(0)

    def logits(
        self, text_logits: Tensor, embedding: Tensor, links: Links, evidence: Evidence
    ) -> Tensor:
        """`add_evidence` for the images that gave the evidence."""
        return add_evidence(text_logits, embedding, links, evidence, evidence.beliefs)


@dataclass(frozen=True)
class Fit:
    """The collection's logits, and all that is needed to label later images in the same way."""

    logits: Tensor
    shift: Tensor
    stretch: Tensor
    evidence: Evidence
    bias: Tensor
    temperature: float

    def extend(self, zero_shot: Tensor, embedding: Tensor, links: Links) -> Tensor:
        """The logits of images that took no part in the fit."""
        text_logits = _adjusted(zero_shot, self.shift, self.stretch)
        own = zero_shot.new_zeros(())
        logits = add_evidence(text_logits, embedding, links, self.evidence, own)
        return _compressed(logits + self.bias, self.evidence.trust) / self.temperature


def fit(
    zero_shot: Tensor,
    text: Tensor,
    embedding: Tensor,
    links: Links,
    labels: TaughtPoints,
    kept: Tensor,
    tables: TorchTables,
) -> Fit:
    """Label the images jointly. Those not `kept` get logits, and have no say.

    The rows must be in an order that has nothing to do with their classes.
    """
    count, classes = int(kept.sum()), len(text)
    bias = no_bias = zero_shot.new_zeros(classes)

    def share_present(logits: Tensor) -> float:
        """The share of the classes that seem to be there, from a typical image's classmates.

        The mean is geometric, so that one large class does not hide many small ones.
        """
        sizes, squares = tables.sizes(logits, no_bias, 1.0, kept)
        others = (sizes - squares / (sizes + 1e-9)).clamp(min=0)
        crowding = (others + 0.1) / (max(count - 1, 0) / classes + 0.1)
        return math.exp(-max(float((sizes * crowding.log()).sum()) / max(count, 1), 0))

    present = share_present(zero_shot)
    classmates = max(count - 1, 0) / (classes * present)
    trust = classmates / (classmates + 7)

    def next_bias(logits: Tensor, bias: Tensor) -> Tensor:
        """Even out the class sizes if most classes are there. If few are, believe their sizes."""
        pull = math.tanh(3.5 * (0.7 - share_present(logits)))
        pull *= 0.85 if pull > 0 else trust ** (1 / 3)
        sizes = tables.sizes(logits, bias, SOFTNESS, kept)[0] + 0.5
        return max(-pull, 0) * bias + pull * (sizes / sizes.mean()).log()

    # Part of a class's mean logit is the model's bias, and part of its spread is its text's length.
    means = product(kept[None].to(zero_shot), zero_shot.T)[0] / max(count, 1)
    shift = 0.3 * trust**0.5 * present * (means - means.mean())
    lengths = (text - text.mean(0)).norm(dim=1) + 1e-6
    stretch = (lengths / lengths.mean()).clamp(0.5, 2) ** (-0.3 * trust**0.5)
    logits = text_logits = _adjusted(zero_shot, shift, stretch)

    votes = torch.ones_like(zero_shot[:, 0]).index_fill(0, labels.images, LABEL_VOTES)
    links = replace(links, weights=links.weights * votes[links.columns])
    for _ in range(ROUNDS):
        bias = next_bias(logits, bias)
        beliefs = tables.beliefs(logits, bias, SOFTNESS, kept)
        beliefs[labels.images] = labels.shares
        evidence = Evidence.of(beliefs, embedding, trust)
        del logits  # one large table fewer at the peak
        logits = tables.logits(text_logits, embedding, links, evidence)
    bias = next_bias(logits, bias) / SOFTNESS
    logits = _compressed(logits.add_(bias), trust)

    # Evidence that goes round in circles is overconfident. The text model's confidence is not, so
    # keep its doubt, less what the changed answers and the user's labels tend to remove.
    sample = kept.nonzero()[:CALIBRATION_ROWS, 0]
    ours, theirs = logits[sample], zero_shot[sample]
    changed = float((ours.argmax(1) != theirs.argmax(1)).float().mean())
    doubt, taught = _doubt(theirs) + 1e-6, len(labels.images) / (classes * present)
    doubt *= math.exp(-0.3 * changed / doubt) * (1 + taught / 2) / (1 + taught)
    temperature = _temperature(ours, doubt)
    return Fit(logits.div_(temperature), shift, stretch, evidence, bias, temperature)


def _adjusted(zero_shot: Tensor, shift: Tensor, stretch: Tensor) -> Tensor:
    return (zero_shot - zero_shot.mean(1, keepdim=True)).sub_(shift).mul_(stretch)


def _compressed(logits: Tensor, trust: float) -> Tensor:
    """Shrink the wide gaps below each row's best, which the rounds inflate most. In place."""
    power = 1 - trust / 2
    return logits.sub_(logits.amax(1, keepdim=True)).neg_().add_(1).pow_(power).div_(-power)


def _doubt(logits: Tensor) -> float:
    return 1 - float(logits.softmax(1).amax(1).mean())


def _temperature(logits: Tensor, doubt: float) -> float:
    """The temperature between ¼ and 4 that gives this mean doubt, by bisection."""
    temperature, step = 1.0, 2.0
    for _ in range(12):
        temperature *= step if _doubt(logits / temperature) < doubt else 1 / step
        step **= 0.5
    return temperature
