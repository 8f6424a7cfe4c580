"""Accuracy on real jobs: images of no class, examples, a growing class list, a repeating feed.

    python benchmarks/jobs.py STREAMS

STREAMS holds the feature files dtd, pets25 and flowers102, and cars, whose images stand for
those of no class. Every figure is the mean of five orders.
"""

import argparse
import statistics
from pathlib import Path

import torch
from speed.report import print_table
from torch import Tensor

from fastta import GaussianCache, RoseCache, RtaCache, TdaCache
from fastta.core.labels import NO_CLASS
from fastta.core.tensors import unit
from fastta.evaluation.metrics import accuracy, percent
from fastta.evaluation.streams import stream_order
from fastta.io.features import read_features

METHODS = {"rose": RoseCache, "gaussian": GaussianCache, "tda": TdaCache, "rta": RtaCache}
STREAMS = ("dtd", "pets25", "flowers102")
ORDERS = 5
CALIBRATION_IMAGES = 20
EXAMPLES = 3
ADDED_CLASSES = 10
COPIES = 10

Figures = dict[str, float]


class JobRunner:
    """One method on one order of one stream. Each job is a method of this class."""

    def __init__(self, method: str, path: Path, seed: int, args: argparse.Namespace) -> None:
        data = read_features(path)
        rows = stream_order("shuffled", data.label, seed)
        self.image, self.label, self.text = unit(data.image[rows]), data.label[rows], data.text
        self.make, self.seed, self.args = METHODS[method], seed, args
        self.random = torch.Generator().manual_seed(seed)

    def zero_shot(self, image: Tensor) -> Tensor:
        return image @ unit(self.text).T

    def reject(self) -> Figures:
        """Cars mixed in: top-1 % on the in-class images, rejected or not, and the % rejected."""
        cars = unit(read_features(self.args.streams / "cars.npz").image)
        image = torch.cat([self.image[CALIBRATION_IMAGES:], cars])
        label = torch.cat([self.label[CALIBRATION_IMAGES:], torch.full((len(cars),), NO_CLASS)])
        rows = stream_order("mixed", label, self.seed)
        image, label = image[rows], label[rows]
        inside = label != NO_CLASS

        cache = self.make(self.text)
        threshold = cache.calibrate(self.image[:CALIBRATION_IMAGES])
        rejected = cache.similarity(image) < threshold
        logits = {
            "zero-shot": self.zero_shot(image),
            "no threshold": self.make(self.text).step(image),
            "threshold": cache.step(image),
        }
        return {name: accuracy(rows[inside], label[inside]) for name, rows in logits.items()} | {
            "in-class rejected": percent(rejected[inside]),
            "cars rejected": percent(rejected[~inside]),
        }

    def teach(self) -> Figures:
        """Three examples a class: top-1 % on the other images, and the % given to the half."""
        classes = range(len(self.text))
        examples = torch.cat([(self.label == c).nonzero()[:EXAMPLES, 0] for c in classes])
        rest = torch.ones_like(self.label, dtype=torch.bool).index_fill(0, examples, False)
        half = torch.randperm(len(classes), generator=self.random)[: len(classes) // 2]

        def predictions(taught: Tensor) -> Tensor:
            cache = self.make(self.text)
            if len(taught):
                cache.teach(self.image[taught], self.label[taught])
            return cache.step(self.image[rest]).argmax(1)

        predicted = {
            "none taught": predictions(examples[:0]),
            "half taught": predictions(examples[torch.isin(self.label[examples], half)]),
            "all taught": predictions(examples),
        }
        return {name: percent(top == self.label[rest]) for name, top in predicted.items()} | {
            "to that half, before": percent(torch.isin(predicted["none taught"], half)),
            "after": percent(torch.isin(predicted["half taught"], half)),
        }

    def grow(self) -> Figures:
        """Ten classes added halfway: the % of entries kept, and top-1 % on the second half."""
        middle = len(self.label) // 2
        early = torch.randperm(len(self.text), generator=self.random)[ADDED_CLASSES:]
        cache = self.make(self.text[early])
        cache.step(self.image[:middle][torch.isin(self.label[:middle], early)])
        before, positions = cache.state_dict()["slots.features"], cache.positions()

        old_index = {new: old for old, new in enumerate(early.tolist())}
        cache.set_classes(self.text, [old_index.get(c) for c in range(len(self.text))])
        kept = (cache.state_dict()["slots.features"][early] == before).all(-1)
        kept &= cache.positions()[early] == positions
        image, label = self.image[middle:], self.label[middle:]
        return {
            "entries kept": percent(kept[positions >= 0]),
            "zero-shot": accuracy(self.zero_shot(image), label),
            "started again": accuracy(self.make(self.text).step(image), label),
            "set_classes": accuracy(cache.step(image), label),
        }

    def repeat(self) -> Figures:
        """Ten near-copies of each image in a row: points gained over zero-shot."""
        copies = self.image.repeat_interleave(COPIES, 0)
        spread = ((1 / self.args.copy_cosine - 1) / copies.shape[1]) ** 0.5
        copies += spread * torch.randn(copies.shape, generator=self.random)

        def gain(image: Tensor, **options: float) -> float:
            label = self.label.repeat_interleave(len(image) // len(self.label))
            logits = self.make(self.text, **options).step(image)
            return accuracy(logits, label) - accuracy(self.zero_shot(image), label)

        option = {"duplicate_similarity": self.args.duplicate_similarity}
        return {
            "clean": gain(self.image),
            "clean, option on": gain(self.image, **option),
            "copies": gain(copies),
            "copies, option on": gain(copies, **option),
        }


JOBS = {
    job.__name__: job
    for job in (JobRunner.reject, JobRunner.teach, JobRunner.grow, JobRunner.repeat)
}


def mean_of(figures: list[Figures]) -> Figures:
    return {name: statistics.fmean(each[name] for each in figures) for name in figures[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("streams", type=Path)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=[*JOBS])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["rose", "gaussian"])
    parser.add_argument("--copy-cosine", type=float, default=0.99, help="between two copies")
    parser.add_argument("--duplicate-similarity", type=float, default=0.97)
    args = parser.parse_args()

    for job in (JOBS[name] for name in args.jobs):
        rows = []
        for method in args.methods:
            by_stream = {}
            for stream in STREAMS:
                path = args.streams / f"{stream}.npz"
                trials = (JobRunner(method, path, seed, args) for seed in range(ORDERS))
                by_stream[stream] = mean_of([*map(job, trials)])
            by_stream["mean"] = mean_of([*by_stream.values()])
            for stream, figures in by_stream.items():
                cells = {name: f"{value:.2f}" for name, value in figures.items()}
                rows.append({"method": method, "stream": stream} | cells)
        print_table(job.__doc__, rows)


if __name__ == "__main__":
    main()
