"""The fit without labels: every image helps to label the others. See docs/joint.md."""

import bisect
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.joint.graph import BLOCK, Links, row_blocks
from fastta.methods.joint.settings import JointSettings

CALIBRATION_ROWS = 2048
TEMPERATURES = 2**18  # so many are told apart


@dataclass(frozen=True)
class Sway:
    """How far the other images may move an image's logits. Both are between 0 and 1."""

    weight: float  # of all that they say; it grows with the images in a class
    # Votes merge classes that look alike, and evening out splits a large class. That pays only if
    # the model makes many mistakes, so both are scaled by this, which falls as the model is surer.
    need: float

    @classmethod
    def of(cls, zero_shot: Tensor, kept: Tensor, present: float, settings: JointSettings) -> "Sway":
        classmates = max(int(kept.sum()) - 1, 0) / (zero_shot.shape[1] * present)
        doubt = _doubt(zero_shot[_sample(kept)]) if kept.any() else 1.0
        need = min(doubt / settings.full_doubt, 1) ** 2
        return cls(classmates / (classmates + settings.half_weight_classmates), need)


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
        cls, beliefs: Tensor, embedding: Tensor, sway: Sway, settings: JointSettings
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
        weights = sway.weight * settings.mean_weight, sway.weight * sway.need * settings.vote_weight
        return cls(beliefs, sums, lengths, settings.tightness_offset * tightness, *weights)


def add_evidence(
    text_logits: Tensor, embedding: Tensor, links: Links, evidence: Evidence, *, took_part: bool
) -> Tensor:
    """Add each image's cosine to each class's mean, and its neighbours' votes.

    An image that took part in the evidence is taken out of the means, so it cannot confirm itself.
    """
    logits = links @ evidence.beliefs
    for rows in row_blocks(logits):
        own = evidence.beliefs[rows] if took_part else logits.new_zeros(())
        dots = product(embedding[rows], evidence.sums).sub_(own)
        lengths = evidence.lengths.addcmul(own, own.add(dots, alpha=2), value=-1).clamp_(min=1)
        cosines = dots.mul_(lengths.rsqrt_()).sub_(evidence.offsets)
        logits[rows].mul_(evidence.vote_weight).add_(cosines, alpha=evidence.mean_weight)
        logits[rows].add_(text_logits[rows])
    return logits


def beliefs_of(logits: Tensor, bias: Tensor, scale: float, kept: Tensor) -> Tensor:
    """softmax(scale × logits + bias) for the kept rows, and zero for the rest."""
    beliefs = torch.empty_like(logits)
    for rows in row_blocks(logits):
        shares = torch.add(bias, logits[rows], alpha=scale).softmax(1)
        torch.mul(shares, kept[rows, None].to(shares), out=beliefs[rows])
    return beliefs


def class_sizes(logits: Tensor, bias: Tensor, scale: float, kept: Tensor) -> tuple[Tensor, Tensor]:
    """The column sums of those beliefs, and of their squares."""
    sizes, squares = torch.zeros_like(bias), torch.zeros_like(bias)
    for rows in row_blocks(logits):
        beliefs = beliefs_of(logits[rows], bias, scale, kept[rows])
        sizes += beliefs.sum(0)
        squares += beliefs.square_().sum(0)
    return sizes, squares


@dataclass(frozen=True)
class JointFit:
    """The collection's logits, and all that is needed to label later images in the same way."""

    logits: Tensor
    shift: Tensor
    stretch: Tensor
    sway: Sway
    evidence: Evidence
    bias: Tensor
    gap_power: float
    temperature: float

    def text_logits(self, zero_shot: Tensor) -> Tensor:
        """The zero-shot logits, less the model's liking for some classes."""
        return _adjusted(zero_shot, self.shift, self.stretch)

    def extend(self, zero_shot: Tensor, embedding: Tensor, links: Links) -> Tensor:
        """The logits of images that took no part in the fit."""
        text_logits = self.text_logits(zero_shot)
        logits = add_evidence(text_logits, embedding, links, self.evidence, took_part=False)
        return _compressed(logits + self.bias, self.gap_power) / self.temperature


def fit(
    zero_shot: Tensor,
    text: Tensor,
    embedding: Tensor,
    links: Links,
    kept: Tensor,
    settings: JointSettings,
) -> JointFit:
    """Label the images jointly. Those not `kept` get logits, and have no say.

    The rows must be in an order that has nothing to do with their classes.
    """
    count, classes = int(kept.sum()), len(text)
    bias = zero_shot.new_zeros(classes)
    present = _share_present(zero_shot, kept, settings)
    sway = Sway.of(zero_shot, kept, present, settings)

    def next_bias(logits: Tensor, bias: Tensor) -> Tensor:
        """Even out the class sizes if most classes are there. If few are, believe their sizes."""
        shortfall = settings.even_above - _share_present(logits, kept, settings)
        pull = math.tanh(settings.even_slope * shortfall)
        pull *= settings.size_belief if pull > 0 else sway.need * sway.weight**settings.even_power
        sizes = class_sizes(logits, bias, settings.softness, kept)[0] + settings.least_size
        return max(-pull, 0) * bias + pull * (sizes / sizes.mean()).log()

    # Part of a class's mean logit is the model's bias, and part of its spread is its text's length.
    means = product(kept[None].to(zero_shot), zero_shot.T)[0] / max(count, 1)
    shift = settings.text_shift * sway.weight**0.5 * present * (means - means.mean())
    lengths = (text - text.mean(0)).norm(dim=1) + 1e-6
    lengths = (lengths / lengths.mean()).clamp(1 / settings.stretch_limit, settings.stretch_limit)
    stretch = lengths ** (-settings.text_stretch * sway.weight**0.5)
    logits = text_logits = _adjusted(zero_shot, shift, stretch)

    for _ in range(settings.rounds):
        bias = next_bias(logits, bias)
        beliefs = beliefs_of(logits, bias, settings.softness, kept)
        evidence = Evidence.of(beliefs, embedding, sway, settings)
        del logits  # one large table fewer at the peak
        logits = add_evidence(text_logits, embedding, links, evidence, took_part=True)
    bias = next_bias(logits, bias) / settings.softness
    gap_power = 1 - settings.gap_shrinkage * sway.weight
    logits = _compressed(logits.add_(bias), gap_power)

    # Evidence that goes round in circles is overconfident. The text model's confidence is not, so
    # keep its doubt, less what the changed answers tend to remove.
    sample = _sample(kept)
    ours, theirs = logits[sample], zero_shot[sample]
    changed = float((ours.argmax(1) != theirs.argmax(1)).float().mean())
    doubt = _doubt(theirs) + 1e-6
    doubt *= math.exp(-settings.doubt_removed * changed / doubt)
    temperature = _temperature(ours, doubt, settings.temperature_limit)
    return JointFit(
        logits.div_(temperature), shift, stretch, sway, evidence, bias, gap_power, temperature
    )


def unchanged(
    zero_shot: Tensor, embedding: Tensor, kept: Tensor, settings: JointSettings
) -> JointFit:
    """A fit that keeps the model's own logits. Labels can still spread as far as in any other."""
    zeros = zero_shot.new_zeros(zero_shot.shape[1])
    sway = Sway.of(zero_shot, kept, _share_present(zero_shot, kept, settings), settings)
    beliefs = beliefs_of(zero_shot, zeros, settings.softness, kept)
    silent = Evidence.of(beliefs, embedding, Sway(0, 0), settings)
    return JointFit(zero_shot, zeros, zeros + 1, sway, silent, zeros, gap_power=1, temperature=1)


def _share_present(logits: Tensor, kept: Tensor, settings: JointSettings) -> float:
    """The share of the classes that seem to be there, from a typical image's classmates.

    The mean is geometric, so that one large class does not hide many small ones.
    """
    count, classes, least = int(kept.sum()), logits.shape[1], settings.least_classmates
    sizes, squares = class_sizes(logits, logits.new_zeros(classes), 1.0, kept)
    others = (sizes - squares / (sizes + 1e-9)).clamp(min=0)
    crowding = (others + least) / (max(count - 1, 0) / classes + least)
    return math.exp(-max(float((sizes * crowding.log()).sum()) / max(count, 1), 0))


def _sample(kept: Tensor) -> Tensor:
    return kept.nonzero()[:CALIBRATION_ROWS, 0]


def _adjusted(zero_shot: Tensor, shift: Tensor, stretch: Tensor) -> Tensor:
    return (zero_shot - zero_shot.mean(1, keepdim=True)).sub_(shift).mul_(stretch)


def _compressed(logits: Tensor, power: float) -> Tensor:
    """Shrink the wide gaps below each row's best, which the rounds inflate most. In place."""
    return logits.sub_(logits.amax(1, keepdim=True)).neg_().add_(1).pow_(power).div_(-power)


def _doubt(logits: Tensor) -> float:
    return 1 - float(logits.softmax(1).amax(1).mean())


def _temperature(logits: Tensor, doubt: float, limit: float) -> float:
    """The temperature between 1/limit and limit that comes nearest to this mean doubt."""

    def temperature(step: int) -> float:
        return limit ** (2 * step / TEMPERATURES - 1)

    def doubt_at(step: int) -> float:
        return _doubt(logits / temperature(step))

    # scipy's root finders take longer to import than a small fit takes.
    return temperature(bisect.bisect_left(range(TEMPERATURES), doubt, key=doubt_at))
