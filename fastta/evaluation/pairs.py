"""The difference between two methods on the same images, with its 95% interval."""

import math
from collections.abc import Iterator, Sequence

import torch
from scipy.special import stdtrit

from fastta.evaluation.outcomes import MEAN, Figures, Outcome, Trial


def compare(outcomes: Sequence[Outcome], first: str, second: str) -> Iterator[Figures]:
    """A row for each data set and stream, and then the means over data sets."""
    for stream in dict.fromkeys(trial.stream for trial in outcomes[0].trials):
        found = {
            outcome.name: _difference(*(_trial(outcome, stream, name) for name in (first, second)))
            for outcome in outcomes
        }
        if len(found) > 1:  # independent errors add in squares
            differences, margins = zip(*found.values(), strict=True)
            found[MEAN] = (sum(differences) / len(found), math.hypot(*margins) / len(found))
        for data, (difference, margin) in found.items():
            names = {"data": data, "stream": stream, "first": first, "second": second}
            ends = {"low": max(difference - margin, -100), "high": min(difference + margin, 100)}
            yield {**names, "difference": difference, **ends}


def _trial(outcome: Outcome, stream: str, method: str) -> Trial:
    trials = {trial.method: trial for trial in outcome.trials if trial.stream == stream}
    if method not in trials:
        raise ValueError(f"{method!r} did not run on {outcome.name}: choose from {list(trials)}")
    return trials[method]


def _difference(first: Trial, second: Trial) -> tuple[float, float]:
    """In points. An image counts once however many orders hold it, since they are not new data."""
    size = 1 + max(int(answers.rows.max()) for answers in first.answers)
    changes, weights = torch.zeros(2, size, dtype=torch.float64)
    for ours, theirs in zip(first.answers, second.answers, strict=True):
        known = ours.labels >= 0
        change = (ours.predicted == ours.labels).double() - (
            theirs.predicted == ours.labels
        ).double()
        weight = known.double() / (known.sum() * len(first.answers))
        changes.index_add_(0, ours.rows, change * weight)
        weights.index_add_(0, ours.rows, weight)
    count, difference = int(weights.count_nonzero()), float(changes.sum())
    if count < 2:
        return 100 * difference, math.inf
    variance = float((changes - weights * difference).square().sum()) * count / (count - 1)
    return 100 * difference, 100 * float(stdtrit(count - 1, 0.975)) * math.sqrt(variance)
