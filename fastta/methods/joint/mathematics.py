"""The fit without labels: every image helps to label the others. See docs/joint.md."""

import math
from dataclasses import dataclass

import torch
from scipy.optimize import brentq
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.joint.graph import BLOCK, Links
from fastta.methods.joint.settings import JointSettings

CALIBRATION_ROWS = 2048


@dataclass(frozen=True)
class Evidence:
    """What the images say about each class, given their beliefs."""

    beliefs: Tensor  # (N, C)
    sums: Tensor  # (C, width): the embedding, summed by belief
    lengths: Tensor  # (C,): 1 + each sum's squared length
    offsets: Tensor  # (C,)
    mean_weight: float
    vote_weight: float

    @classmethod
    def of(
        cls, beliefs: Tensor, embedding: Tensor, sway: float, settings: JointSettings
    ) -> "Evidence":
        sums = beliefs.new_zeros(beliefs.shape[1], embedding.shape[1])
        squares = beliefs.new_zeros(beliefs.shape[1])
        for block, rows in zip(beliefs.split(BLOCK), embedding.split(BLOCK), strict=True):
            sums += product(block.T, rows.T)  # in blocks, since this product copies its operands
            squares += block.square().sum(0)
        lengths = 1 + sums.square().sum(1)
        # A tight class is near everything that is like it, so it is asked for more.
        among_members = lengths - 1 - squares
        tightness = among_members / (lengths.sqrt() * (beliefs.sum(0) + 1))
        weights = sway * settings.mean_weight, sway * settings.vote_weight
        return cls(beliefs, sums, lengths, settings.tightness_offset * tightness, *weights)


def add_evidence(
    text_logits: Tensor, embedding: Tensor, links: Links, evidence: Evidence, own: Tensor
) -> Tensor:
    """Add each image's cosine to each class's mean, and its neighbours' votes.

    `own` is each image's belief, which is taken out of the means so that it cannot confirm itself.
    """
    dots = product(embedding, evidence.sums).sub_(own)
    lengths = (own + dots).add_(dots).mul_(own).neg_().add_(evidence.lengths).clamp_(min=1)
    scores = dots.div_(lengths.sqrt_()).sub_(evidence.offsets).mul_(evidence.mean_weight)
    del lengths
    scores.add_(links @ evidence.beliefs, alpha=evidence.vote_weight)
    return scores.add_(text_logits)


class TorchBackend:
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
class JointFit:
    """The collection's logits, and all that is needed to label later images in the same way."""

    logits: Tensor
    shift: Tensor
    stretch: Tensor
    sway: float  # between 0 and 1: how far the images sway each other
    evidence: Evidence
    bias: Tensor
    gap_power: float
    temperature: float

    def text_logits(self, zero_shot: Tensor) -> Tensor:
        """The zero-shot logits, less the model's liking for some classes."""
        return _adjusted(zero_shot, self.shift, self.stretch)

    def extend(self, zero_shot: Tensor, embedding: Tensor, links: Links) -> Tensor:
        """The logits of images that took no part in the fit."""
        own = zero_shot.new_zeros(())
        logits = add_evidence(self.text_logits(zero_shot), embedding, links, self.evidence, own)
        return _compressed(logits + self.bias, self.gap_power) / self.temperature


def fit(
    zero_shot: Tensor,
    text: Tensor,
    embedding: Tensor,
    links: Links,
    kept: Tensor,
    backend: TorchBackend,
    settings: JointSettings,
) -> JointFit:
    """Label the images jointly. Those not `kept` get logits, and have no say.

    The rows must be in an order that has nothing to do with their classes.
    """
    count, classes = int(kept.sum()), len(text)
    bias = no_bias = zero_shot.new_zeros(classes)

    def share_present(logits: Tensor) -> float:
        """The share of the classes that seem to be there, from a typical image's classmates.

        The mean is geometric, so that one large class does not hide many small ones.
        """
        sizes, squares = backend.sizes(logits, no_bias, 1.0, kept)
        others = (sizes - squares / (sizes + 1e-9)).clamp(min=0)
        least = settings.least_classmates
        crowding = (others + least) / (max(count - 1, 0) / classes + least)
        return math.exp(-max(float((sizes * crowding.log()).sum()) / max(count, 1), 0))

    present = share_present(zero_shot)
    classmates = max(count - 1, 0) / (classes * present)
    sway = classmates / (classmates + settings.half_weight_classmates)

    def next_bias(logits: Tensor, bias: Tensor) -> Tensor:
        """Even out the class sizes if most classes are there. If few are, believe their sizes."""
        pull = math.tanh(settings.even_slope * (settings.even_above - share_present(logits)))
        pull *= settings.size_belief if pull > 0 else sway**settings.even_power
        sizes = backend.sizes(logits, bias, settings.softness, kept)[0] + settings.least_size
        return max(-pull, 0) * bias + pull * (sizes / sizes.mean()).log()

    # Part of a class's mean logit is the model's bias, and part of its spread is its text's length.
    means = product(kept[None].to(zero_shot), zero_shot.T)[0] / max(count, 1)
    shift = settings.text_shift * sway**0.5 * present * (means - means.mean())
    lengths = (text - text.mean(0)).norm(dim=1) + 1e-6
    lengths = (lengths / lengths.mean()).clamp(1 / settings.stretch_limit, settings.stretch_limit)
    stretch = lengths ** (-settings.text_stretch * sway**0.5)
    logits = text_logits = _adjusted(zero_shot, shift, stretch)

    for _ in range(settings.rounds):
        bias = next_bias(logits, bias)
        beliefs = backend.beliefs(logits, bias, settings.softness, kept)
        evidence = Evidence.of(beliefs, embedding, sway, settings)
        del logits  # one large table fewer at the peak
        logits = backend.logits(text_logits, embedding, links, evidence)
    bias = next_bias(logits, bias) / settings.softness
    gap_power = 1 - settings.gap_shrinkage * sway
    logits = _compressed(logits.add_(bias), gap_power)

    # Evidence that goes round in circles is overconfident. The text model's confidence is not, so
    # keep its doubt, less what the changed answers tend to remove.
    sample = kept.nonzero()[:CALIBRATION_ROWS, 0]
    ours, theirs = logits[sample], zero_shot[sample]
    changed = float((ours.argmax(1) != theirs.argmax(1)).float().mean())
    doubt = _doubt(theirs) + 1e-6
    doubt *= math.exp(-settings.doubt_removed * changed / doubt)
    temperature = _temperature(ours, doubt, settings.temperature_limit)
    return JointFit(
        logits.div_(temperature), shift, stretch, sway, evidence, bias, gap_power, temperature
    )


def _adjusted(zero_shot: Tensor, shift: Tensor, stretch: Tensor) -> Tensor:
    return (zero_shot - zero_shot.mean(1, keepdim=True)).sub_(shift).mul_(stretch)


def _compressed(logits: Tensor, power: float) -> Tensor:
    """Shrink the wide gaps below each row's best, which the rounds inflate most. In place."""
    return logits.sub_(logits.amax(1, keepdim=True)).neg_().add_(1).pow_(power).div_(-power)


def _doubt(logits: Tensor) -> float:
    return 1 - float(logits.softmax(1).amax(1).mean())


def _temperature(logits: Tensor, doubt: float, limit: float) -> float:
    """The temperature between 1/limit and limit that comes nearest to this mean doubt."""

    def excess(temperature: float) -> float:
        return _doubt(logits / temperature) - doubt

    if not len(logits) or excess(1 / limit) >= 0:
        return 1 / limit
    return limit if excess(limit) <= 0 else brentq(excess, 1 / limit, limit, xtol=1e-5)
