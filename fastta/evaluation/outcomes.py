"""What an evaluation keeps of its runs, and their means over orders and data sets."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.trace import Trace
from fastta.methods.look_ahead import LookAhead, most_doubtful

Figures = dict[str, Any]
Measures = dict[str, float | None]

MEAN = "mean"


class Answers(NamedTuple):
    """What a method said in one order, with an entry a stream position."""

    rows: Tensor
    labels: Tensor
    predicted: Tensor
    confidence: Tensor


@dataclass(frozen=True)
class Trial:
    """One method on every order of one kind of stream."""

    stream: str
    method: str
    options: dict[str, Any]  # all of them, as they ran
    look_ahead: LookAhead
    published: tuple[float, str] | None
    runs: list[Measures]  # by seed
    curves: Tensor  # the mean over orders
    calibration: Tensor  # summed over orders
    by_class: Tensor  # summed over orders
    entries: tuple[Tensor, Tensor, Tensor]  # after the first order
    answers: list[Answers]  # by seed

    @classmethod
    def of(cls, traces: Sequence[Trace], class_count: int, **names: Any) -> "Trial":
        return cls(
            **names,
            runs=[trace.measures() for trace in traces],
            curves=torch.stack([trace.curves() for trace in traces]).mean(0),
            calibration=torch.stack([trace.calibration() for trace in traces]).sum(0),
            by_class=torch.stack([trace.by_class(class_count) for trace in traces]).sum(0),
            entries=traces[0].entries(),
            answers=[Answers(t.rows, t.labels, t.predicted, t.confidence) for t in traces],
        )

    def summary(self) -> Figures:
        figure, source = self.published or (None, None)
        names = {"stream": self.stream, "method": self.method}
        published = {"published_top1": figure, "published_in": source}
        conditions = {"options": self.options, "look_ahead": self.look_ahead}
        return {**names, **_over_orders(self.runs), **published, **conditions}


@dataclass(frozen=True)
class Outcome:
    """Every trial on one data set."""

    name: str
    description: dict[str, Any]  # what is needed to repeat the run
    classes: Sequence[str]
    images: ImageSet | None
    paths: Sequence[str] | None
    trials: list[Trial]


def summary_rows(outcomes: Sequence[Outcome]) -> list[Figures]:
    """A row for each data set, stream and method, and then the means over data sets."""
    rows = [{"data": o.name, **trial.summary()} for o in outcomes for trial in o.trials]
    return rows + list(_mean_rows(outcomes))


def mean_of(name: str) -> str:
    """The mean that a data set counts in: each family of corruptions has its own."""
    family, slash, _ = name.partition("/")
    return f"{family}/{MEAN}" if slash else MEAN


def _mean_rows(outcomes: Sequence[Outcome]) -> Iterator[Figures]:
    groups: dict[tuple[str, str, str], list[Trial]] = defaultdict(list)
    for outcome in outcomes:
        for trial in outcome.trials:
            groups[mean_of(outcome.name), trial.stream, trial.method].append(trial)
    for (name, stream, method), trials in groups.items():
        # A mean over only some of the data sets would not compare with the others.
        if 1 < len(trials) == sum(mean_of(outcome.name) == name for outcome in outcomes):
            by_seed = zip(*(trial.runs for trial in trials), strict=True)
            figures = [trial.published[0] if trial.published else None for trial in trials]
            figure = _mean(figures)
            yield {
                "data": name,
                "stream": stream,
                "method": method,
                **_over_orders([_over_data(runs) for runs in by_seed]),
                "published_top1": figure,
                "published_in": None if figure is None else "the mean of the published figures",
                "options": None,
                "look_ahead": most_doubtful(trial.look_ahead for trial in trials),
            }


def _over_data(runs: Sequence[Measures]) -> Measures:
    means = {name: _mean([run[name] for run in runs]) for name in runs[0]}
    # Independent errors add in squares.
    margin = math.hypot(*(run["gain_margin"] or 0 for run in runs)) / len(runs)
    totals = {name: sum(run[name] or 0 for run in runs) for name in ("images", "seconds")}
    return {**means, **totals, "gain_margin": margin}


def _over_orders(runs: Sequence[Measures]) -> Measures:
    summary: Measures = {"orders": len(runs)}
    for name in runs[0]:
        values = [value for run in runs if (value := run[name]) is not None]
        summary[name] = statistics.mean(values) if values else None
        if name in ("top1", "top5", "gain"):
            summary[f"{name}_std"] = statistics.stdev(values) if len(values) > 1 else None
    return summary


def _mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return statistics.fmean(present) if len(present) == len(values) else None
