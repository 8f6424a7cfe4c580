"""The Gaussian method's refit: from running sums to a linear head. See docs/gaussian.md."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.gaussian.settings import GaussianOptions, GaussianSettings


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

    def moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the covariance."""
        seen = self.seen.clamp(min=1)
        mean = self.features / seen
        return mean, (self.squares / seen).addr_(mean, mean, alpha=-1)

    def add(self, more: "Sums") -> None:
        for name, total in vars(self).items():
            total += getattr(more, name)

    def move_to(self, other: "Sums") -> None:
        """Overwrite `other` with these sums, and start these again from nothing."""
        for name, total in vars(self).items():
            getattr(other, name).copy_(total)
            total.zero_()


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
    head: Head,
    sums: Sums,
    lately: Tensor,
    text: Tensor,
    options: GaussianOptions,
    settings: GaussianSettings,
) -> None:
    """Refit in place. `text` (C, d) is scaled to give logits, and columns after the d-th are aux.

    `lately` (C,) is the trend's slow average, which shows a dominant class even to a model that is
    never confident.
    """
    (classes, dim), seen = text.shape, sums.seen.clamp(min=1)
    mean, covariance = sums.moments()
    # 1 if the predictions are even, and C if all go to one class.
    agreements = sums.shares.square().sum() - settings.self_agreement * seen
    crowding = (classes * agreements / seen.square()).clamp(min=1)

    # Among the images of one class, evening out and discriminating only find ways to split it.
    concentration = (crowding.maximum(lately.square().mean()) - 1) / (classes - 1)
    variety = (settings.variety_slope * (1 - concentration / settings.dominated)).clamp(0, 1)

    # Classes that no image resembles only pad the list: they do not make the others uneven.
    in_play = _in_play(sums.reach, settings)
    head.in_play.copy_(in_play.mean())
    unevenness = (crowding * head.in_play).clamp(min=1)
    favour = _excess_of_labels(sums, in_play, unevenness, settings)
    favour += settings.appeal_rate * _appeal_to_others(sums, text)
    balance = options.balance * variety
    limit = balance * settings.largest_bias * (sums.seen > 0)
    head.bias.copy_((settings.bias_memory * head.bias - balance * favour).clamp(-limit, limit))
    directions, thresholds = _discriminant(sums, mean, covariance, unevenness, dim, settings)

    usual_evidence = _evidence(seen * crowding / classes, settings)
    weight = (options.alpha * variety * usual_evidence * (sums.seen > 0)).float()
    familiarity = _evidence(sums.counts, settings) / usual_evidence
    head.novelty.copy_(settings.novelty_rate * (settings.familiar - familiarity))

    head.inverse_temperature.copy_(1 / (1 + settings.temperature_growth * weight))
    scale = head.inverse_temperature * settings.gain * weight
    head.directions.copy_(scale * directions)
    centre = product(mean.float(), head.directions)
    head.offsets.copy_(head.inverse_temperature * head.bias - scale * thresholds - centre)
    usual_distance = covariance.diagonal()[:dim].sum()  # 1 − the mean cosine of two features
    head.same_scene.copy_(
        (1 - settings.scene_share * usual_distance).clamp(max=settings.same_scene)
    )


def _evidence(images: Tensor, settings: GaussianSettings) -> Tensor:
    """From 0 to 1: how well so many images place a class."""
    return images / (images + settings.half_weight_images)


def _in_play(reach: Tensor, settings: GaussianSettings) -> Tensor:
    """(C,): 1 for a class that images resemble, if only as a runner-up, and 0 for one far off."""
    reach = reach + 1e-20  # before any image, all are
    return (reach / (settings.least_reach * reach.mean())).clamp(max=1) ** settings.fading_power


def _excess_of_labels(
    sums: Sums, in_play: Tensor, unevenness: Tensor, settings: GaussianSettings
) -> Tensor:
    """(C,): a sign that the model favours a class, unless the classes really are uneven."""
    even_count = sums.counts.sum() / in_play.sum()
    excess = ((sums.counts + settings.prior_count) / (even_count + settings.prior_count)).log()
    may_be_bias = ((settings.uneven - unevenness) / settings.uneven_ramp).clamp(0, 1)
    return settings.bias_rate * may_be_bias * in_play * excess


def _appeal_to_others(sums: Sums, text: Tensor) -> Tensor:
    """(C,): a sign that holds for uneven classes too: high logits on other classes' images."""
    others = (sums.features - sums.by_class)[:, : text.shape[1]]
    logits = (others * text).sum(1) / (sums.seen - sums.counts).clamp(min=1)
    typical = (logits * sums.counts).sum() / sums.seen.clamp(min=1)
    return (logits - typical).clamp(min=0)


def _discriminant(
    sums: Sums,
    mean: Tensor,
    covariance: Tensor,
    unevenness: Tensor,
    dim: int,
    settings: GaussianSettings,
) -> tuple[Tensor, Tensor]:
    """(C, D) and (C,): each class's score is its direction · (x − mean) − its threshold."""
    seen = sums.seen.clamp(min=1)
    moments = ((sums.by_class - sums.counts[:, None] * mean) / seen).float()
    directions, spread = torch.empty_like(moments), moments.new_zeros(())
    for weight, columns in spaces(dim, len(mean), settings.aux_weight):
        whitening, whitened_variance = whitening_of(covariance[columns, columns], seen, settings)
        whitened = product(moments[:, columns], whitening)
        directions[:, columns] = weight * product(whitened, whitening.T)
        spread += weight * whitened_variance
    spread = spread.clamp(min=1)  # the mean square length of a whitened row
    squares = (directions * moments).sum(1).clamp(min=0)

    # Dividing by its length lets a small class compete. A floor under the length holds back those
    # that may be only noise, and, where a few classes crowd the stream, only their mistakes.
    shares = (sums.counts / seen).float()
    typical = shares.square().sum()
    noise = spread * (settings.label_noise * sums.counts + 1) / seen.square()
    excess = settings.mistake_slope * (unevenness - settings.crowded)
    mistakes = excess.clamp(0, settings.most_mistakes) * (squares.sum() + typical) * typical
    scales = (spread * (squares + noise + mistakes)).rsqrt().float()
    thresholds = settings.threshold * scales * squares / (shares + 1 / seen).float()
    return directions * scales[:, None], thresholds


def spaces(dim: int, width: int, aux_weight: float) -> list[tuple[float, slice]]:
    """Each model's columns of a joined row, with weights that sum to 1."""
    if width == dim:
        return [(1, slice(dim))]
    return [(1 / (1 + aux_weight), slice(dim)), (aux_weight / (1 + aux_weight), slice(dim, None))]


def whitening_of(
    covariance: Tensor, seen: Tensor, settings: GaussianSettings
) -> tuple[Tensor, Tensor]:
    """L⁻¹, where L Lᵀ is the covariance plus a ridge, and the total variance that it leaves."""
    dim = len(covariance)
    variance = covariance.diagonal().sum().clamp(min=settings.least_variance) / dim
    identity = torch.eye(dim, dtype=torch.float32, device=covariance.device)
    ridge = (settings.ridge * (1 + settings.early_ridge * dim / seen) * variance).float()
    # The ridge is far above any rounding, and asking whether this failed would wait for a GPU.
    root = torch.linalg.cholesky_ex(covariance.float().addcmul(ridge, identity)).L
    whitening = torch.linalg.solve_triangular(root, identity, upper=False)
    return whitening, (1 - ridge * whitening.square().sum(1)).sum()
