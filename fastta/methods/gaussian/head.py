"""The Gaussian method's refit: label the window again, and fit a linear head to all labels."""

from dataclasses import dataclass

from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.gaussian.settings import GaussianOptions, GaussianSettings
from fastta.methods.gaussian.sums import Sums
from fastta.methods.gaussian.survey import Survey
from fastta.methods.gaussian.whitening import Whitening
from fastta.methods.gaussian.window import Graph, Window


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


@dataclass(frozen=True)
class Discriminant:
    """A class's score is its moment · a whitened row × its scale − its threshold."""

    counts: Tensor  # (C,): Σ q
    moments: Tensor  # (C, D): Σ q × the whitened row, over Σ of all q
    scales: Tensor  # (C,)
    thresholds: Tensor  # (C,)

    @classmethod
    def of(
        cls,
        counts: Tensor,
        moments: Tensor,
        spread: Tensor,
        unevenness: Tensor,
        settings: GaussianSettings,
    ) -> "Discriminant":
        total, squares = counts.sum().clamp(min=1), moments.square().sum(1)
        # Dividing by its length lets a small class compete. A floor under the length holds back
        # those that may be only noise, and, where a few classes crowd the stream, their mistakes.
        typical = (counts / total).square().sum()
        noise = (settings.label_noise * counts + 1) * (spread / total.square())
        excess = settings.mistake_slope * (unevenness - settings.crowded)
        mistakes = excess.clamp(0, settings.most_mistakes) * (squares.sum() + typical) * typical
        scales = (spread * (squares + noise + mistakes)).rsqrt()
        thresholds = settings.threshold * total * scales * squares / (counts + 1)
        return cls(counts, moments, scales, thresholds)


def fit_head(
    head: Head,
    window: Window,
    sums: Sums,
    lately: Tensor,
    text: Tensor,
    options: GaussianOptions,
    settings: GaussianSettings,
) -> None:
    """Change `head` and `window.added` in place.

    `text` (C, d) is scaled to give logits, and columns after the d-th are aux.
    """
    dim, settled, covariance = text.shape[1], sums.classes, sums.rows.moments()[1]
    total = (settled.counts.sum() + window.weights.sum()).float().clamp(min=1e-3)
    centre = (settled.by_class.sum(0) + (window.weights * window.rows).sum(0)) / total
    whitening = Whitening.of(covariance, sums.rows, dim, settings)
    whitened = whitening.apply(window.rows - centre.float()).mul_(window.is_learned)
    settled_moments = whitening.apply((settled.by_class - settled.counts[:, None] * centre).float())

    graph = Graph.of(whitened, settings)
    survey = Survey.of(window, graph, settled, lately, settings)
    weight = options.alpha * survey.variety * _half_at(settings.half_weight, survey.classmates)
    sway = _half_at(settings.half_sway, survey.classmates)
    balance = options.balance * survey.variety * (survey.classmates > 0)
    shift = balance * sway * _shift(product(centre[:dim].float(), text), survey, settings)

    def learn_from(labels: Tensor) -> Discriminant:
        counts = settled.counts.float() + labels.sum(0)
        moments = product(labels.T, whitened.T).add_(settled_moments).div_(total)
        _even_out(head.bias, counts, balance, survey, settings)
        return Discriminant.of(counts, moments, whitening.spread, survey.unevenness, settings)

    # Each row gets a new label from the others: from their class means, and from its neighbours.
    labels = window.labels(settings.first_sharpness)
    first = learn_from(labels)
    own_part = labels * (whitened.square().sum(1, keepdim=True) / total)
    scores = product(whitened, first.moments).sub_(own_part).mul_(first.scales)
    scores.sub_(first.thresholds).mul_(settings.relabel_gain * weight).add_(head.bias + shift)
    scores.addcmul_(graph.mean_around(labels), settings.vote_gain * survey.variety * sway)
    window.added.lerp_(scores, survey.variety).mul_(window.is_learned)

    fitted = learn_from(window.labels(settings.label_sharpness))
    head.inverse_temperature.copy_(1 / (1 + settings.temperature_growth * weight))
    gain = head.inverse_temperature * settings.gain * weight
    scales = gain * (fitted.scales + settings.size_belief)
    head.directions.copy_(whitening.pull_back(scales[:, None] * fitted.moments))
    offsets = head.inverse_temperature * (head.bias + shift) - gain * fitted.thresholds
    head.offsets.copy_(offsets - product(centre.float(), head.directions))

    familiarity = _half_at(settings.half_sway, fitted.counts) / sway.clamp(min=1e-6)
    head.novelty.copy_(settings.novelty_rate * survey.purity * (settings.familiar - familiarity))
    head.in_play.copy_(survey.in_play.mean())
    head.follow.copy_(options.follow * head.inverse_temperature * survey.purity)
    usual_distance = covariance.diagonal()[:dim].sum()  # 1 − the mean cosine of two features
    head.same_scene.copy_(
        (1 - settings.scene_share * usual_distance).clamp(max=settings.same_scene)
    )


def _half_at(half: float, images: Tensor) -> Tensor:
    """From 0 to 1: how well so many images place a class."""
    return images / (images + half)


def _shift(mean_logits: Tensor, survey: Survey, settings: GaussianSettings) -> Tensor:
    """(C,): lowers the classes whose names suit every image."""
    usual = (mean_logits * survey.in_play).sum() / survey.in_play.sum()
    return settings.text_shift * survey.may_be_even * survey.in_play * (usual - mean_logits)


def _even_out(
    bias: Tensor, counts: Tensor, balance: Tensor, survey: Survey, settings: GaussianSettings
) -> None:
    """Lower the classes that get more than their share, unless the classes really are uneven."""
    even_count = counts.sum() / survey.in_play.sum()
    excess = ((counts + settings.prior_count) / (even_count + settings.prior_count)).log()
    bias.mul_(settings.bias_memory)
    bias.addcmul_(survey.in_play * excess, survey.may_be_even * balance, value=-settings.bias_rate)
    limit = balance * settings.largest_bias
    bias.clamp_(-limit, limit)
