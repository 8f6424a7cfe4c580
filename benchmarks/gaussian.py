"""GaussianCache against the other methods: accuracy, calibration, and cost.

    python benchmarks/gaussian.py accuracy STREAMS    # a folder of feature files
    python benchmarks/gaussian.py feeds STREAMS... [--aux]    # every kind of stream
    python benchmarks/gaussian.py examples STREAMS... [--aux]    # against a logistic probe
    python benchmarks/gaussian.py photos PHOTOS --model local-dir:MODEL
    python benchmarks/gaussian.py cost [--device cuda]

TDA and DOTA get their authors' values for each data set that has some. The others have one setting.
DOTA takes minutes for each order of a stream with 1,000 classes.
"""

import argparse
import dataclasses
import functools
import itertools
import statistics
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from fitting.feeds import FEEDS, feed
from fitting.gaussian import run
from fitting.lessons import LESSONS, lesson
from shifted_photos import read_stream, shifted
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score
from speed.clock import seconds
from speed.report import print_table
from speed.workload import Workload
from torch import Tensor
from tqdm import tqdm

from fastta import GaussianCache, RoseCache
from fastta.core.tensors import unit
from fastta.evaluation.benchmarks import BENCHMARKS, find_benchmark
from fastta.evaluation.datasets import find_sources
from fastta.evaluation.metrics import accuracy, calibration_error
from fastta.evaluation.streams import REPEATS, stream_order
from fastta.io.features import Features
from fastta.methods.adapter import Adapter
from fastta.methods.factory import choose_method
from fastta.models.encoder import Encoder

KINDS = ("shuffled", "sorted", "subset", "long-tailed", "first")
METHODS = ("rose", "tda", "onzeta", "dota", "gaussian")
ORDERS = 5
COST_SHAPE = {"classes": 1000, "dim": 512}
COST_FEATURES, COST_ROUNDS = 50_000, 3


def logits_of(method: str, name: str, data: Features, rows: Tensor) -> Tensor:
    data_set = {"pets25": "pets"}.get(name, name)
    options = find_benchmark(data_set).values.get(method, {}) if data_set in BENCHMARKS else {}
    text, features = unit(data.text).float(), unit(data.image[rows]).float()
    adapter = Adapter(choose_method(method, options), text, data.logit_scale, length=len(rows))
    return adapter.step(features).logits


def measure(method: str, name: str, data: Features, kind: str) -> np.ndarray:
    """(orders, 2): accuracy and calibration error."""
    figures = []
    for seed in range(ORDERS):
        rows = stream_order(kind, data.label, seed)
        logits, labels = logits_of(method, name, data, rows), data.label[rows]
        error = calibration_error(logits.softmax(1).amax(1), logits.argmax(1) == labels)
        figures.append((accuracy(logits, labels), error))
    return np.array(figures)


def compare(streams: dict[str, Features], methods: list[str], kinds: list[str]) -> None:
    for kind in kinds:
        rows, zero_shot = [], None
        for method in ("zero-shot", *methods):
            figures = np.stack([measure(method, *stream, kind) for stream in streams.items()])
            zero_shot = figures if zero_shot is None else zero_shot
            gains = (figures - zero_shot)[..., 0].mean(0)
            top_1 = dict(zip(streams, (f"{x:.2f}" for x in figures[..., 0].mean(1)), strict=True))
            summary = {
                "mean": f"{figures[..., 0].mean():.2f}",
                "gain": f"{gains.mean():+.2f} ± {gains.std(ddof=1):.2f}",
                "ECE": f"{figures[..., 1].mean():.2f}",
            }
            rows.append({"method": method} | top_1 | summary)
        print_table(f"{kind}: top-1 %, mean of {ORDERS} orders (± their deviation)", rows)


def gain_on(method: str, data: Features) -> float:
    """Points over zero-shot."""
    text, aux_dim = unit(data.text).float(), None if data.aux is None else data.aux.shape[1]
    adapter = Adapter(choose_method(method), text, data.logit_scale, aux_dim=aux_dim)
    scores = adapter.step(data.image, aux=data.aux)
    right = [(x.argmax(1) == data.label).float().mean() for x in (scores.logits, scores.cosines)]
    return 100 * float(right[0] - right[1])


def compare_feeds(folders: list[Path], method: str, kinds: list[str], with_aux: bool) -> None:
    sets = {}  # each with the one before it in its folder, whose features are the same model's
    for folder in folders:
        sources = find_sources(folder, None, 5, None)
        datas = [
            s.content if with_aux else dataclasses.replace(s.content, aux=None) for s in sources
        ]
        for index, source in enumerate(sources):
            sets[f"{folder.name}/{source.name}"] = datas[index], datas[index - 1]
    rows = []
    for kind in tqdm(kinds, disable=None):
        gains = np.array(
            [
                [gain_on(method, feed(kind, *pair, seed)) for seed in range(ORDERS)]
                for pair in sets.values()
            ]
        )
        figures = dict(zip(sets, gains.mean(1), strict=True))
        figures |= {"mean": gains.mean(), "worst run": gains.min()}
        rows.append({"stream": kind} | {name: f"{x:+.2f}" for name, x in figures.items()})
    print_table(f"{method}: points over zero-shot, mean of {ORDERS} draws", rows)


def probe(examples: Features, stream: Features) -> Tensor:
    """Log-probabilities from a logistic regression on both models' features side by side."""
    taught, shown = (
        part.image if part.aux is None else torch.cat([part.image, part.aux], 1)
        for part in (examples, stream)
    )
    logits = torch.full((len(shown), len(stream.text)), -torch.inf)
    if len(classes := examples.label.unique()) == 1:
        return logits.index_fill(1, classes, 0)
    model = LogisticRegression(C=100, max_iter=1000).fit(taught, examples.label)
    logits[:, classes] = torch.from_numpy(model.predict_log_proba(shown)).float()
    return logits


def figures_of(logits: Tensor, labels: Tensor) -> tuple[float, float, float]:
    guesses = logits.argmax(1)
    by_class = 100 * recall_score(labels, guesses, labels=labels.unique(), average="macro")
    error = calibration_error(logits.softmax(1).amax(1), guesses == labels)
    return accuracy(logits, labels), by_class, error


def compare_examples(folders: list[Path], kinds: list[str], with_aux: bool) -> None:
    learners = {
        "no examples": lambda examples, stream: run(stream)[0],
        "probe": probe,
        "gaussian": lambda examples, stream: run(stream, examples=examples)[0],
    }
    for folder, kind in itertools.product(folders, kinds):
        rows = {name: {"method": name} for name in learners}
        figures = {name: [] for name in learners}
        for source in find_sources(folder, None, 5, None):
            data = source.content if with_aux else dataclasses.replace(source.content, aux=None)
            draws = [lesson(kind, data, seed) for seed in range(ORDERS)]
            for name, learn in learners.items():
                means = np.mean([figures_of(learn(*d), d.stream.label) for d in draws], 0)
                figures[name].append(means)
                rows[name][source.name] = "{:.1f} ({:.1f}) {:.1f}".format(*means)
        for name, row in rows.items():
            row["mean"] = "{:.1f} ({:.1f}) {:.1f}".format(*np.mean(figures[name], 0))
        legend = f"top-1 % (the mean over classes) and calibration error, mean of {ORDERS} draws"
        print_table(f"{folder.name}, {kind}: {legend}", [*rows.values()])


def photo_streams(root: Path, model: str) -> dict[str, Features]:
    """The photos with every second one shifted, and with all of them shifted."""
    names, photos, labels = read_stream(root)
    encoder = Encoder(model, device="cpu", precision="fp32")
    text = encoder.encode_classes(names)

    def encode(images: list) -> Tensor:
        batches = torch.stack([encoder.prepare(image) for image in images]).split(32)
        return torch.cat([encoder.encode_images(batch) for batch in batches])

    half = encode(photos)
    whole, random = half.clone(), np.random.RandomState(1)
    whole[::2] = encode([shifted(photo, random) for photo in photos[::2]])
    return {
        name: Features(image, labels, text, logit_scale=encoder.logit_scale)
        for name, image in (("half shifted", half), ("all shifted", whole))
    }


def cost(device: torch.device) -> None:
    workload = Workload(**COST_SHAPE, device=device)
    features = workload.stream_from_empty(COST_FEATURES)
    out = features.new_zeros(COST_FEATURES, workload.classes)
    caches = {"rose": RoseCache(workload.text), "gaussian": GaussianCache(workload.text)}
    runs: dict[str, Callable[[], Tensor]] = {}
    for name, cache in caches.items():
        cache.step(features[:100])  # loads the kernels and torch's solvers
        runs[name] = functools.partial(cache.step, features, out=out)

    times: dict[str, list[float]] = {name: [] for name in caches}
    for name in [*caches] * COST_ROUNDS:
        caches[name].reset()
        times[name].append(seconds(runs[name], device))
    rows = [
        {
            "method": name,
            "back end": cache.backend,
            "seconds": statistics.median(times[name]),
            "× rose": statistics.median(times[name]) / statistics.median(times["rose"]),
            "state, MB": sum(tensor.nbytes for tensor in cache.state_dict().values()) / 1e6,
        }
        for name, cache in caches.items()
    ]
    print_table(f"{COST_FEATURES:,} features in one call on {device}", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("accuracy", "photos"):
        command = commands.add_parser(name)
        command.add_argument("folder", type=Path)
        command.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS])
        command.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    commands.choices["photos"].add_argument("--model", default="ViT-B-16")
    feeds = commands.add_parser("feeds")
    feeds.add_argument("folders", nargs="+", type=Path)
    feeds.add_argument("--method", default="gaussian")
    feeds.add_argument("--kinds", nargs="+", default=[k + r for k in FEEDS for r in ("", REPEATS)])
    feeds.add_argument("--aux", action="store_true")
    examples = commands.add_parser("examples")
    examples.add_argument("folders", nargs="+", type=Path)
    examples.add_argument("--kinds", nargs="+", default=LESSONS, help='or others, as "10 random"')
    examples.add_argument("--aux", action="store_true")
    commands.add_parser("cost").add_argument("--device", type=torch.device, default="cpu")
    args = parser.parse_args()

    if args.command == "cost":
        cost(args.device)
    elif args.command == "feeds":
        compare_feeds(args.folders, args.method, args.kinds, args.aux)
    elif args.command == "examples":
        compare_examples(args.folders, args.kinds, args.aux)
    elif args.command == "photos":
        compare(photo_streams(args.folder, args.model), args.methods, args.kinds)
    else:
        sources = find_sources(args.folder, None, 5, None)
        compare({source.name: source.content for source in sources}, args.methods, args.kinds)


if __name__ == "__main__":
    main()
