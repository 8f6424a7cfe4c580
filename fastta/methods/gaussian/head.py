"""The Gaussian method's refit: from running sums to a linear head. See docs/gaussian.md."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from fastta.core.tensors import product

RIDGE = 2.0
LEAST_VARIANCE = 0.1  # so that a camera that saw one scene is not overwhelmed by the next
AUX_WEIGHT = 2.0
GAIN = 24.0  # logits for a cosine of 1, at alpha = 1
HALF_WEIGHT_IMAGES = 10  # for each class that is present
TEMPERATURE_GROWTH = 0.85  # with the head's weight, so that confidence stays calibrated
THRESHOLD = 0.22  # of a class's own mean score, so that a class with no images can still win
DOMINATED = 0.27  # the concentration at which the head is off: one class under 3 names has more
FAMILIAR = 0.88  # a class with this much of the usual evidence needs no doubt
NOVELTY_RATE = 2.4
LEAST_REACH = 0.2  # of the average; a class with less is fading out of play

SELF_AGREEMENT = 0.6  # allowed for p·p. It is low, so that a short stream counts as uneven
UNEVEN = 1.8  # the unevenness up to which the cause may be the model's bias
CROWDED = 3.0  # and that from which small classes are mostly the large ones' mistakes
BIAS_RATE = 2.25
APPEAL_RATE = 0.1
LARGEST_BIAS = 1.8
PRIOR_COUNT = 4.0  # labels that each class is credited with from the start

SAME_SCENE = 0.985  # the cosine from which two frames always count as one scene
SCENE_SHARE = 0.15  # and so do two this close, as a share of the usual distance


@dataclass(frozen=True)
class Sums:
    """All that is kept of the joined rows x, of width D, once they have been learned from."""

    seen: Tensor  # (): t
    features: Tensor  # (D,): Σ x
    squares: Tensor  # (D, D): Σ x xᵀ
    shares: Tensor  # (C,): Σ p, CLIP's own predictions, sharpened
    reach: Tensor  # (C,): the same, softened, so that a runner-up counts too
    counts: Tensor  # (C,): Σ q, the soft labels
    by_class: Tensor  # (C, D): Σ q x

    def parts(self) -> list[Tensor]:
        return [getattr(self, field.name) for field in fields(self)]


@dataclass(frozen=True)
class Head:
    """Its logits are inverse_temperature · z + directions · x + offsets."""

    directions: Tensor  # (C, D)
    offsets: Tensor  # (C,)
    inverse_temperature: Tensor  # ()
    bias: Tensor  # (C,): what offsets the classes that CLIP favours; part of the offsets
    novelty: Tensor  # (C,): above 1 for a class with no images yet, and at most 0 for a known one
    in_play: Tensor  # (): the share of the classes that some of the images resemble
    follow: Tensor  # (): the strength of the trend's prior, cooled, and 0 until the first refit
    same_scene: Tensor  # (): a feature with this cosine to the last one learned is not learned


def fit_head(
    head: Head, sums: Sums, lately: Tensor, text: Tensor, *, alpha: float, balance: float
) -> None:
    """Refit in place. `text` (C, d) is scaled to give logits, and columns after the d-th are aux.

    `lately` (C,) is the trend's slow average, which shows a dominant class even to a model that is
    never confident.
    """
    (classes, dim), seen = text.shape, sums.seen.clamp(min=1)
    mean = sums.features / seen
    covariance = (sums.squares / seen).addr_(mean, mean, alpha=-1)
    # 1 if the predictions are even, and C if all go to one class.
    agreements = sums.shares.square().sum() - SELF_AGREEMENT * seen
    crowding = (classes * agreements / seen.square()).clamp(min=1)

    # Among the images of one class, evening out and discriminating only find ways to split it.
    concentration = (crowding.maximum(lately.square().mean()) - 1) / (classes - 1)
    variety = (1.5 * (1 - concentration / DOMINATED)).clamp(0, 1)

    # Classes that no image resembles only pad the list: they do not make the others uneven.
    in_play = _in_play(sums.reach)
    head.in_play.copy_(in_play.mean())
    unevenness = (crowding * head.in_play).clamp(min=1)
    favour = _excess_of_labels(sums, in_play, unevenness) + _appeal_to_others(sums, text)
    limit = balance * variety * LARGEST_BIAS * (sums.seen > 0)
    head.bias.copy_((head.bias / 2 - balance * variety * favour).clamp(-limit, limit))
    directions, thresholds = _discriminant(sums, mean, covariance, unevenness, dim)

    usual_evidence = _evidence(seen * crowding / classes)
    weight = (alpha * variety * usual_evidence * (sums.seen > 0)).float()
    head.novelty.copy_(NOVELTY_RATE * (FAMILIAR - _evidence(sums.counts) / usual_evidence))

    head.inverse_temperature.copy_(1 / (1 + TEMPERATURE_GROWTH * weight))
    scale = head.inverse_temperature * GAIN * weight
    head.directions.copy_(scale * directions)
    centre = product(mean.float(), head.directions)
    head.offsets.copy_(head.inverse_temperature * head.bias - scale * thresholds - centre)
    usual_distance = covariance.diagonal()[:dim].sum()  # 1 − the mean cosine of two features
    head.same_scene.copy_((1 - SCENE_SHARE * usual_distance).clamp(max=SAME_SCENE))


def _evidence(images: Tensor) -> Tensor:
    """From 0 to 1: how well so many images place a class."""
    return images / (images + HALF_WEIGHT_IMAGES)


def _in_play(reach: Tensor) -> Tensor:
    """(C,): 1 for a class that images resemble, if only as a runner-up, and 0 for one far off."""
    reach = reach + 1e-20  # before any image, all are
    return (reach / (LEAST_REACH * reach.mean())).clamp(max=1) ** 3


def _excess_of_labels(sums: Sums, in_play: Tensor, unevenness: Tensor) -> Tensor:
    """(C,): a sign that the model favours a class, unless the classes really are uneven."""
    even_count = sums.counts.sum() / in_play.sum()
    excess = ((sums.counts + PRIOR_COUNT) / (even_count + PRIOR_COUNT)).log()
    return BIAS_RATE * ((UNEVEN - unevenness) / 0.35).clamp(0, 1) * in_play * excess


def _appeal_to_others(sums: Sums, text: Tensor) -> Tensor:
    """(C,): a sign that holds for uneven classes too: high logits on other classes' images."""
    others = (sums.features - sums.by_class)[:, : text.shape[1]]
    logits = (others * text).sum(1) / (sums.seen - sums.counts).clamp(min=1)
    typical = (logits * sums.counts).sum() / sums.seen.clamp(min=1)
    return APPEAL_RATE * (logits - typical).clamp(min=0)


def _discriminant(
    sums: Sums, mean: Tensor, covariance: Tensor, unevenness: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    """(C, D) and (C,): each class's score is its direction · (x − mean) − its threshold."""
    seen = sums.seen.clamp(min=1)
    moments = ((sums.by_class - sums.counts[:, None] * mean) / seen).float()
    directions, spread = torch.empty_like(moments), moments.new_zeros(())
    spaces = {1.0: slice(dim), AUX_WEIGHT: slice(dim, None)} if len(mean) > dim else {1: slice(dim)}
    for weight, columns in spaces.items():
        whitening, whitened_variance = _whitening(covariance[columns, columns], seen)
        whitened = product(moments[:, columns], whitening)
        directions[:, columns] = weight / sum(spaces) * product(whitened, whitening.T)
        spread += weight / sum(spaces) * whitened_variance
    spread = spread.clamp(min=1)  # the mean square length of a whitened row
    squares = (directions * moments).sum(1).clamp(min=0)

    # Dividing by its length lets a small class compete. A floor under the length holds back those
    # that may be only noise, and, where a few classes crowd the stream, only their mistakes.
    shares = (sums.counts / seen).float()
    typical = shares.square().sum()
    noise = spread * (2 * sums.counts + 1) / seen.square()
    mistakes = (0.75 * (unevenness - CROWDED)).clamp(0, 0.6) * (squares.sum() + typical) * typical
    scales = (spread * (squares + noise + mistakes)).rsqrt().float()
    thresholds = THRESHOLD * scales * squares / (shares + 1 / seen).float()
    return directions * scales[:, None], thresholds


def _whitening(covariance: Tensor, seen: Tensor) -> tuple[Tensor, Tensor]:
    """L⁻¹, where L Lᵀ is the covariance plus a ridge, and the total variance that it leaves."""
    dim = len(covariance)
    variance = covariance.diagonal().sum().clamp(min=LEAST_VARIANCE) / dim
    identity = torch.eye(dim, dtype=torch.float32, device=covariance.device)
    ridge = (RIDGE * (1 + dim / seen) * variance).float()
    # The ridge is far above any rounding, and asking whether this failed would wait for a GPU.
    root = torch.linalg.cholesky_ex(covariance.float().addcmul(ridge, identity)).L
    whitening = torch.linalg.solve_triangular(root, identity, upper=False)
    return whitening, (1 - ridge * whitening.square().sum(1)).sum()
