"""Measures of a stream's predictions. They are computed on the CPU, in float64."""

import math

import torch
from torch import Tensor

CALIBRATION_BINS = 15


def label_ranks(logits: Tensor, labels: Tensor) -> Tensor:
    """How many classes come before each row's label: 0 where argmax picks it.

    The lower index wins among equals, as in argmax. A row that holds NaN ranks its label last.
    """
    labels = labels.to(logits.device)[:, None]
    own = logits.gather(1, labels)
    earlier = torch.arange(logits.shape[1], device=logits.device) < labels
    ranks = torch.where(earlier, logits >= own, logits > own).sum(1)
    return ranks.masked_fill(logits.isnan().any(1), torch.iinfo(torch.int64).max).cpu()


def accuracy(logits: Tensor, labels: Tensor, k: int = 1) -> float:
    """Top-k accuracy, in percent."""
    return percent(label_ranks(logits, labels) < k)


def percent(flags: Tensor) -> float:
    """The share of true flags, in percent."""
    return 100 * flags.cpu().double().mean().item()


def calibration_bins(confidence: Tensor, correct: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The count, summed confidence and number right in each of 15 equal bins of confidence."""
    confidence = confidence.cpu().double()
    bins = ((confidence * CALIBRATION_BINS).ceil().long() - 1).clamp(0, CALIBRATION_BINS - 1)
    count, believed, right = (
        torch.bincount(bins, weights, minlength=CALIBRATION_BINS)
        for weights in (torch.ones_like(confidence), confidence, correct.cpu().double())
    )
    return count, believed, right


def calibration_error(confidence: Tensor, correct: Tensor) -> float:
    """Expected calibration error over 15 equal bins, in percent."""
    count, believed, right = calibration_bins(confidence, correct)
    return 100 * ((believed - right).abs().sum() / count.sum()).item()


def auroc(scores: Tensor, positive: Tensor) -> float:
    """The chance that a positive row outscores a negative one, ties counting half.

    NaN when the rows are all of one kind.
    """
    from scipy.stats import mannwhitneyu  # slow to import

    ours, others = (scores.cpu().double()[rows.cpu()] for rows in (positive, ~positive))
    if not len(ours) or not len(others):
        return math.nan
    wins = mannwhitneyu(ours.numpy(), others.numpy(), method="asymptotic").statistic
    return float(wins) / (len(ours) * len(others))
