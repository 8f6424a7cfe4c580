"""Fit a method's settings on some sets, and see what each of its parts earns on others.

    python benchmarks/fit_settings.py gaussian --fit data/clip --report data/siglip
    python benchmarks/fit_settings.py joint --fit data/siglip --only ridge --budget 20
    python benchmarks/fit_settings.py gaussian --report data/siglip    # the parts alone

A set is a feature file, or each of those in a folder. benchmarks/fitting/ has a module for each
method, which says what its parts are and how it is tried.
"""

import argparse
import dataclasses
import importlib
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from fitting import Trial
from speed.report import print_table
from tqdm import tqdm

from fastta.evaluation.datasets import find_sources
from fastta.evaluation.metrics import accuracy, calibration_error
from fastta.io.features import Features

CALIBRATION_WEIGHT = 0.1  # points of accuracy that the search gives for a point of calibration
LEAST_GAIN = 0.02  # points; a move that gains less is only following noise
STEP_FACTORS = (2.0, 1.4, 1.15)


class Score(NamedTuple):
    accuracy: float
    calibration_error: float

    @property
    def merit(self) -> float:
        return self.accuracy - CALIBRATION_WEIGHT * self.calibration_error


Scores = dict[tuple[str, str], Score]  # by set and case


def mean_of(scores: Sequence[Score]) -> Score:
    return Score(*map(statistics.fmean, zip(*scores, strict=True)))


def measure(trials: Sequence[Trial], settings: Any) -> Scores:
    draws = defaultdict(list)
    for trial in trials:
        logits, labels = trial.run(settings)
        error = calibration_error(logits.softmax(1).amax(1), logits.argmax(1) == labels)
        draws[trial.data_set, trial.case].append(Score(accuracy(logits, labels), error))
    return {key: mean_of(scores) for key, scores in draws.items()}


def moves(settings: Any, name: str, factor: float) -> Iterator[Any]:
    """The settings with one value made larger, and then smaller, where the method allows it."""
    value = getattr(settings, name)
    for moved in (value * factor, value / factor):
        moved = round(moved) if isinstance(value, int) else float(f"{moved:.3g}")
        try:
            candidate = dataclasses.replace(settings, **{name: moved})
        except ValueError:  # out of its range
            continue
        if moved != value:
            yield candidate


def fit(trials: Sequence[Trial], start: Any, names: Sequence[str], budget: int) -> Any:
    """A coordinate search with ever smaller steps, which tries at most `budget` settings."""
    merits: dict[Any, float] = {}
    progress = tqdm(total=budget, desc="fitting", disable=None)

    def merit(settings: Any) -> float:
        if settings not in merits and len(merits) <= budget:
            merits[settings] = mean_of([*measure(trials, settings).values()]).merit
            progress.update(settings != start)
        return merits.get(settings, -float("inf"))

    best = start
    for factor in STEP_FACTORS:
        before = None
        while best != before:
            before = best
            for name in names:
                bar = merit(best) + LEAST_GAIN
                best = next((s for s in moves(best, name, factor) if merit(s) > bar), best)
    progress.close()
    return best


def comparison(better: Scores, worse: Scores) -> dict[str, str]:
    """What the first scores have over the second: on the mean, and where it is most."""
    gains = {
        key: Score(
            score.accuracy - worse[key].accuracy,
            worse[key].calibration_error - score.calibration_error,
        )
        for key, score in better.items()
    }
    by_case = {
        case: mean_of([gain for key, gain in gains.items() if key[1] == case]) for _, case in gains
    }
    mean = mean_of([*gains.values()])
    case = max(by_case, key=lambda case: by_case[case].accuracy)
    place = max(gains, key=lambda key: gains[key].accuracy)
    return {
        "mean": f"{mean.accuracy:+.2f}",
        "best case": f"{by_case[case].accuracy:+.2f} {case}",
        "best set and case": f"{gains[place].accuracy:+.2f} {' '.join(place)}",
        "calibration": f"{mean.calibration_error:+.2f}",
    }


def show_fit(start: Any, fitted: Any, groups: dict[str, list[Trial]]) -> None:
    changes = [
        {"setting": name, "default": f"{getattr(start, name):g}", "fitted": f"{value:g}"}
        for name, value in vars(fitted).items()
        if value != getattr(start, name)
    ]
    if not changes:
        print("No setting that was tried beats the defaults.")
        return
    print_table("Settings that moved", changes)
    rows = [
        {"sets": name} | comparison(measure(trials, fitted), measure(trials, start))
        for name, trials in groups.items()
        if trials
    ]
    print_table("Points that the fitted settings gain over the defaults", rows)


def show_parts(trials: Sequence[Trial], settings: Any, parts: dict[str, dict[str, Any]]) -> None:
    whole = measure(trials, settings)
    rows = [
        {"part": name} | comparison(whole, measure(trials, dataclasses.replace(settings, **off)))
        for name, off in tqdm(parts.items(), desc="parts", disable=None)
    ]
    mean = mean_of([*whole.values()])
    figures = f"top-1 {mean.accuracy:.2f}%, calibration error {mean.calibration_error:.2f}"
    print_table(f"Points that each part earns with the default settings ({figures})", rows)


def read_sets(paths: Sequence[Path]) -> dict[str, Features]:
    return {
        f"{(path if path.is_dir() else path.parent).name}/{source.name}": source.content
        for path in paths
        for source in find_sources(path, None, 5, None)
    }


def draw_trials(
    method: ModuleType, sets: dict[str, Features], draws: int, cases: Sequence[str] | None
) -> list[Trial]:
    trials = [trial for seed in range(draws) for trial in method.trials(sets, seed)]
    chosen = [trial for trial in trials if cases is None or trial.case in cases]
    if sets and not chosen:
        raise SystemExit(f"the cases are {', '.join(dict.fromkeys(t.case for t in trials))}")
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("method", choices=("gaussian", "joint"))
    parser.add_argument("--fit", nargs="+", type=Path, default=[], help="sets to fit on")
    parser.add_argument("--report", nargs="+", type=Path, default=[], help="sets to judge on")
    parser.add_argument("--only", nargs="+", metavar="SETTING", help="fit only these")
    parser.add_argument("--budget", type=int, default=200, help="the most settings to try")
    parser.add_argument("--parts", nargs="*", metavar="PART", help="show only these, or none")
    parser.add_argument("--cases", nargs="+", metavar="CASE", help="run only these")
    parser.add_argument("--draws", type=int, default=1, help="of each set and case")
    args = parser.parse_args()

    method = importlib.import_module(f"fitting.{args.method}")
    numbers = [name for name, value in vars(method.DEFAULTS).items() if type(value) in (int, float)]
    for kind, given, known in (("setting", args.only, numbers), ("part", args.parts, method.PARTS)):
        if unknown := set(given or ()) - set(known):
            parser.error(f"there is no {kind} {min(unknown)!r}: choose from {', '.join(known)}")
    fit_sets, report_sets = read_sets(args.fit), read_sets(args.report)
    if not fit_sets and not report_sets:
        parser.error("give --fit, --report or both")
    if both := fit_sets.keys() & report_sets.keys():
        parser.error(f"{min(both)} can't be both fitted on and reported on")

    fitting = draw_trials(method, fit_sets, args.draws, args.cases)
    reporting = draw_trials(method, report_sets, args.draws, args.cases)
    if fitting:
        fitted = fit(fitting, method.DEFAULTS, args.only or numbers, args.budget)
        show_fit(method.DEFAULTS, fitted, {"fitted on": fitting, "held out": reporting})
    names = method.PARTS if args.parts is None else args.parts
    if reporting and names:
        show_parts(reporting, method.DEFAULTS, {name: method.PARTS[name] for name in names})


if __name__ == "__main__":
    main()
