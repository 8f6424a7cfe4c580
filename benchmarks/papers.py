"""The methods that look at many views of an image, beside zero-shot, with paired intervals.

    python benchmarks/papers.py DATA [DATA ...] --output FOLDER

DATA names photos as for `fastta eval`. With a benchmark's name, as in `pets=FOLDER` or
`pets --root ROOT`, each method takes the values that were published for that benchmark.

Views are encoded once and prompts tuned once for all the methods that share them, and the time
counts in each. FOLDER gets table.md, predictions.csv and runs.csv, which are whole after every
method. results/rta.csv is made of rows of runs.csv.
"""

import argparse
import csv
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from scipy import stats
from torch import Tensor

from fastta.evaluation.contenders import Contender
from fastta.evaluation.datasets import Source, find_sources
from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.meter import Stopwatch
from fastta.evaluation.metrics import calibration_error, percent
from fastta.evaluation.streams import stream_order
from fastta.methods.adapter import Adapter
from fastta.methods.factory import MethodSpec
from fastta.methods.prompts import Prompts
from fastta.methods.tuning.step import TuningOptions
from fastta.models.encoder import DEFAULT_TEMPLATES, Encoder
from fastta.models.pipeline import Pipeline
from fastta.models.views import ViewOptions

# The papers' methods come first, so that a run which is cut short has them.
METHODS: list[tuple[str, dict[str, Any]]] = [
    ("zero-shot", {"views": 1}),
    ("tpt", {}),
    ("rta-paper", {"fusion": "avg"}),  # RTA-AVG
    ("rta-paper", {}),  # RTA-DS
    ("rta-paper", {"fusion": "avg", "mix": 1}),  # with mix=1 the cache has no say
    ("rta-paper", {"mix": 1}),
    ("rta", {}),
    ("gaussian", {"views": 1}),
    ("zero-shot", {"views": 64}),  # pooled views
    ("c-tpt", {}),
    ("mta", {}),
    # The parts of the default.
    ("rta", {"mix": 1}),
    ("rta", {"lr": 0}),
    ("rta", {"pool": False}),
    ("rta", {"pool": True}),  # the surest views
    ("rta", {"lr": 0, "pool": False}),
    ("rta", {"lr": 0, "pool": True}),
    ("rta", {"views": 64, "keep": 0.1, "pool": True}),
    ("rta", {"fusion": "dst"}),
    ("rta", {"episodic": False}),
]
WARM_UP_BATCHES = 2  # the second is captured as a CUDA graph
PREDICTION_COLUMNS = ["photos", "method", "path", "label", "predicted", "confidence"]
# `right` has a digit for each photo in order: 1 where the method named its class.
RUN_COLUMNS = ["model", "precision", "photos", "method", "views", "augmix", "ece", "right"]


@dataclass(frozen=True)
class Run:
    """One method on one set of photos."""

    views: ViewOptions
    predicted: Tensor
    right: Tensor
    confidence: Tensor
    views_seconds: float
    own_seconds: float


@dataclass(frozen=True)
class Reduced:
    """What a method's cache is given: for each batch, the features and any tuned cosines."""

    text: Tensor
    batches: Sequence[tuple[Tensor, Tensor | None]]
    seconds: float


class Photos:
    """A part of a shuffled set, with the work that its methods share."""

    def __init__(self, source: Source, encoder: Encoder, skip: int, count: int | None) -> None:
        images = source.content
        if not isinstance(images, ImageSet) or images.pixels is not None:
            raise ValueError(f"{source.place} must hold image files, to make views of")
        labels = torch.tensor(images.labels)
        rows = stream_order("shuffled", labels, seed=0)[skip:][:count]
        self.name, self.classes, self.labels = source.name, images.classes, labels[rows]
        self.paths = [images.paths[row] for row in rows.tolist()]
        self.published = source.settings.values if source.settings else {}
        self.runs: dict[str, Run] = {}
        self._encoder, self._first_position = encoder, skip
        self._encoded: dict[ViewOptions, tuple[Sequence[Tensor], float]] = {}
        self._reduced: dict[tuple[ViewOptions, TuningOptions | None], Reduced] = {}

    def run(self, spec: MethodSpec) -> Run:
        _, views_seconds = self._views(spec.views)
        reduced = self._reduce(spec)

        def logits_of(batches: Sequence[tuple[Tensor, Tensor | None]]) -> tuple[Tensor, float]:
            adapter = Adapter(spec, reduced.text, self._encoder.logit_scale)
            with Stopwatch(self._encoder.device) as watch:
                parts = [adapter.step(features, tuned=tuned).logits for features, tuned in batches]
            return torch.cat(parts).float().cpu(), watch.seconds

        if self._encoder.device.type == "cuda":
            logits_of(reduced.batches[:WARM_UP_BATCHES])
        logits, cache_seconds = logits_of(reduced.batches)
        if logits.softmax(1).isnan().any():
            raise ArithmeticError("some probabilities are NaN")
        confidence, predicted = logits.softmax(1).max(1)
        right, own_seconds = predicted == self.labels, reduced.seconds + cache_seconds
        return Run(spec.views, predicted, right, confidence, views_seconds, own_seconds)

    def _views(self, options: ViewOptions) -> tuple[Sequence[Tensor], float]:
        """The batches that a Classifier would get, and the seconds from files to features."""
        if options not in self._encoded:
            pipeline = Pipeline(self._encoder, options)
            if self._encoder.device.type == "cuda":
                warm_up = self.paths[: WARM_UP_BATCHES * pipeline.batch_size]
                pipeline.run_all(warm_up, self._first_position)
            with Stopwatch(self._encoder.device) as watch:
                encoded = pipeline.run_all(self.paths, self._first_position)
            for path, error in zip(self.paths, encoded.errors, strict=True):
                if error:
                    raise ValueError(f"{path} can't be read: {error}")
            self._encoded[options] = encoded.views.split(pipeline.batch_size), watch.seconds
        return self._encoded[options]

    def _reduce(self, spec: MethodSpec) -> Reduced:
        key = (spec.views, spec.tuning)
        if key not in self._reduced:
            batches, _ = self._views(spec.views)
            prompts = Prompts(self._encoder, self.classes, DEFAULT_TEMPLATES, spec.tuning)
            if self._encoder.device.type == "cuda":
                for views in batches[:WARM_UP_BATCHES]:
                    prompts.reduce(views, update=False)
            with Stopwatch(self._encoder.device) as watch:
                reduced = [prompts.reduce(views) for views in batches]
            self._reduced[key] = Reduced(prompts.text, reduced, watch.seconds)
        return self._reduced[key]


def configured(contender: Contender, photos: Photos, most_views: int) -> MethodSpec:
    spec = contender.configure(photos.published, ViewOptions())
    return replace(spec, views=replace(spec.views, views=min(spec.views.views, most_views)))


def paired_gain(right: Sequence[Tensor], baseline: Sequence[Tensor]) -> str:
    """Points gained on the same photos, as the mean over sets, with the 95% margin."""
    changes = [100 * (a.double() - b.double()) for a, b in zip(right, baseline, strict=True)]
    error = sum(change.var() / len(change) for change in changes) ** 0.5 / len(changes)
    margin = stats.t.ppf(0.975, sum(len(change) - 1 for change in changes)) * error
    return f"{sum(change.mean() for change in changes) / len(changes):+.1f} ± {margin:.1f}"


def table(sets: Sequence[Photos], labels: Sequence[str]) -> str:
    """The first label is that of zero-shot."""
    head = ["method", *(f"{photos.name}: top-1 % (gain)" for photos in sets), "mean gain"]
    head += ["ECE", "views, ms", "method, ms"]
    rows = [head, ["---"] * len(head)]
    for label in labels:
        if not all(name in photos.runs for photos in sets for name in (label, labels[0])):
            continue
        runs = [photos.runs[label] for photos in sets]
        right = [run.right for run in runs]
        plain = [photos.runs[labels[0]].right for photos in sets]
        each = [
            f"{percent(a):.1f} ({paired_gain([a], [b])})" for a, b in zip(right, plain, strict=True)
        ]
        errors = [calibration_error(run.confidence, run.right) for run in runs]
        seconds = torch.tensor([[run.views_seconds, run.own_seconds] for run in runs]).sum(0)
        times = [f"{1000 * value / sum(map(len, right)):.2f}" for value in seconds]
        rows.append(
            [label, *each, paired_gain(right, plain), f"{sum(errors) / len(errors):.1f}", *times]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def setting(encoder: Encoder, sets: Sequence[Photos], most_views: int) -> str:
    device = encoder.device
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    sizes = ", ".join(f"{len(photos.paths)} photos of {photos.name}" for photos in sets)
    versions = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers"))
    model = f"{encoder.location.name} in {encoder.precision}"
    facts = [sizes, f"at most {most_views} views", model, hardware, versions]
    return f"{'; '.join(facts)}. Times are for one photo.\n\n"


def prediction_rows(sets: Sequence[Photos]) -> Iterator[Sequence[object]]:
    yield PREDICTION_COLUMNS
    for photos in sets:
        for label, run in photos.runs.items():
            columns = (photos.labels, run.predicted, run.confidence)
            for row in zip(photos.paths, *(c.tolist() for c in columns), strict=True):
                yield [photos.name, label, *row]


def run_rows(encoder: Encoder, sets: Sequence[Photos]) -> Iterator[Sequence[object]]:
    yield RUN_COLUMNS
    for photos in sets:
        for label, run in photos.runs.items():
            where = [encoder.location.name, encoder.precision, photos.name]
            error = f"{calibration_error(run.confidence, run.right):.2f}"
            digits = "".join(map(str, run.right.int().tolist()))
            yield [*where, label, run.views.views, run.views.augmix, error, digits]


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def parse_arguments(labels: Sequence[str], arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--root", help="the folder that holds the benchmarks' data sets")
    parser.add_argument("--model", default="ViT-B-16")
    parser.add_argument("--count", type=int, help="photos of each shuffled set (default: all)")
    parser.add_argument("--skip", type=int, default=0, help="photos to pass over before those")
    parser.add_argument("--views", type=int, default=64, help="the most that a method gets")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=labels,
        default=labels,
        metavar="METHOD",
        help=f"beside zero-shot, any of: {', '.join(map(repr, labels))} (default: all)",
    )
    parser.add_argument("--store", type=Path, help="keep the views here, so that a run can resume")
    parser.add_argument("--device")
    parser.add_argument("--precision", default="faithful")
    parser.add_argument("--eager", action="store_true", help="tune without CUDA graphs")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    plain, *others = (Contender(name, name, options) for name, options in METHODS)
    args = parse_arguments([other.label for other in others], arguments)
    chosen = {"zero-shot": plain} | {c.label: c for c in others if c.label in args.methods}
    sources = find_sources(args.data, args.root, severity=5, classes=None)
    args.output.mkdir(parents=True, exist_ok=True)
    encoder = Encoder(args.model, device=args.device, precision=args.precision, store=args.store)
    if args.eager:
        encoder.text_tower.capturable = False
    sets = [Photos(source, encoder, args.skip, args.count) for source in sources]
    report, failures = args.output / "table.md", []

    for label, contender in chosen.items():
        for photos in sets:
            try:
                photos.runs[label] = photos.run(configured(contender, photos, args.views))
            except Exception as error:  # the other methods' figures are still worth having
                traceback.print_exc(limit=-6)
                failures.append(f"\n{label} failed on {photos.name}: {error!r:.200}\n")
        write_csv(args.output / "predictions.csv", prediction_rows(sets))
        write_csv(args.output / "runs.csv", run_rows(encoder, sets))
        text = setting(encoder, sets, args.views) + table(sets, list(chosen)) + "".join(failures)
        report.write_text(text, encoding="utf-8")
    print(report.read_text(encoding="utf-8"))
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
