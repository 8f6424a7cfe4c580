"""From JPEG files to rows: fastta beside its peers, in interleaved rounds."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np
from torch import Tensor
from tqdm import tqdm

import fastta
from fastta.jobs.folder.labelling import Folder
from fastta.jobs.folder.results import result_rows
from fastta.jobs.setup import Setup
from fastta.models.encoder import Encoder
from speed import peers, photos
from speed.clock import Row
from speed.floor import Floor
from speed.release import Release

Paths = Sequence[Path]
Rates = dict[int, float]  # images a second, by round

FAITHFUL = 0.999  # the least cosine to the library's own features
SPARE_PHOTOS = 16  # the last ones, which check and calibrate the contenders, and are not timed
LARGE_PHOTOS = 4
FILLED_SHARE = 0.75  # of the classes, as on ImageNet after a long stream
DEFAULT = "classify"


@dataclass(frozen=True)
class Job:
    labels: Callable[[Paths], list[str | None]]
    features: Callable[[Paths], Tensor] | None = None  # to check it by
    faithful: bool = True
    every: int = 1  # rounds


def run(args: argparse.Namespace, paths: Paths, classes: list[str], folder: Path) -> Iterator[Row]:
    paths, spare = paths[:-SPARE_PHOTOS], paths[-SPARE_PHOTOS:]
    make = partial(
        fastta.Classifier, classes, model=args.model, pretrained=args.pretrained, device=args.device
    )
    faithful = make(method="zero-shot", precision="faithful")
    encoder, pipeline, device = faithful._setup.main, faithful._pipeline, faithful.device
    if args.pretrained == "random":
        library = peers.OpenClip(args.model, device, pipeline.batch_size, pipeline.workers)
    else:
        library = peers.Transformers(args.model, device)
    text = encoder.encode_classes(classes)
    zero_shot = partial(_zero_shot, text=text, classes=classes, scale=encoder.logit_scale)

    ours = make()
    print(f"classify runs on {ours.route}, and faithfully on {faithful.route}")
    jobs = {DEFAULT: _classifying(ours, faithful=device.type != "cpu")}
    jobs["zero-shot, faithful"], floor = _classifying(faithful), None
    if device.type == "cpu":
        jobs["zero-shot"] = _classifying(make(method="zero-shot"), faithful=False)
        jobs["classify, fast"] = _classifying(make(precision="fast"), faithful=False)
        large, camera = photos.enlarged(folder, spare[:LARGE_PHOTOS]), make()
        jobs["classify, 12 megapixels"] = Job(
            lambda some: _labels(camera, np.resize(large, len(some)).tolist()), every=4
        )
        for name, loop in _runtimes(library, encoder, spare, folder):
            jobs[name] = zero_shot(loop, faithful="int8" not in name)
        floor = Floor(library, encoder.size, encoder.route.products)
    else:
        rose = make(method="rose")
        print(f"ROSE runs on the {rose.cache.backend} back end, {_fill(rose.cache):.0%} full")
        jobs["classify, with ROSE"] = _classifying(rose)
    # Where photos repeat, a store would spare `label` most of its work.
    store = folder / "label-store" if len({*paths, *spare}) == len(paths) + len(spare) else False
    jobs["label"] = Job(partial(_label, Setup(**args.models, store=store), classes))
    if args.release:
        release = Release(args.release, classes, args.models)
        jobs[release.name] = Job(release.labels)
    jobs[library.loop_name] = zero_shot(library.loop)

    shares = [share.tolist() for share in np.array_split(np.array(paths), args.rounds)]
    checks = _check(jobs, library, spare)
    rates, labels, floors = _race(jobs, shares, floor)
    for name, by_round in rates.items():
        row = _row(name, by_round, rates, shares) | checks.get(name, {})
        if args.has_class_folders and name in checks:
            pairs = zip(labels[name], paths, strict=True)
            row["% right"] = 100 * fmean(label == path.parent.name for label, path in pairs)
        yield row
    if floor:
        name = f"faithful floor: {floor.operations / 1e9:.1f} GFLOP of products"
        yield _row(name, floors, rates, shares)


def _fill(cache: fastta.RoseCache) -> float:
    """Random weights send all photos to a few classes, and a nearly empty cache costs less."""
    text, capacity = cache.text, cache.options["capacity"]
    cache.step(text[: int(FILLED_SHARE * len(text))].repeat(capacity, 1))
    return sum(cache.stats()["entries"]) / (len(text) * capacity)


def _classifying(classifier: fastta.Classifier, *, faithful: bool = True) -> Job:
    return Job(
        partial(_labels, classifier), lambda paths: classifier.encode(paths).features, faithful
    )


def _labels(classifier: fastta.Classifier, paths: Paths) -> list[str | None]:
    return [prediction.label for prediction in classifier.classify(paths)]


def _label(setup: Setup, classes: list[str], paths: Paths) -> list[str | None]:
    """All that `fastta label` does once its models are loaded, with its store and near-copies."""
    labelled = Folder.read(list(paths), classes, None, "auto").whole(setup, None)
    return [row["label"] for row in result_rows(labelled, top_k=0)]


def _zero_shot(
    loop: Callable[[Paths], Tensor],
    text: Tensor,
    classes: list[str],
    scale: float,
    faithful: bool = True,
) -> Job:
    def labels(paths: Paths) -> list[str | None]:
        _, best = (scale * loop(paths) @ text.T).softmax(1).max(1)
        return [classes[index] for index in best.tolist()]

    return Job(labels, loop, faithful)


def _runtimes(
    library: peers.Library, encoder: Encoder, samples: Paths, folder: Path
) -> Iterator[tuple[str, peers.RuntimeLoop]]:
    graph, pixels = folder / "model.onnx", peers.Preprocessing(library, encoder.prepare)
    for name, (package, load) in peers.RUNTIMES.items():
        if not find_spec(package) or not find_spec("onnx"):
            print(f"{name} is left out: pip install onnx {package}")
            continue
        if not graph.exists():
            peers.export(library, encoder.size, graph)
        yield name, peers.RuntimeLoop(load(graph, [*map(pixels, samples)]), pixels)


def _check(jobs: dict[str, Job], library: peers.Library, paths: Paths) -> dict[str, Row]:
    """A time means nothing without the features that it buys. This also warms each up."""
    expected, checks = library.loop(paths), {}
    for name, job in jobs.items():
        if job.features is None:
            job.labels(paths[:LARGE_PHOTOS])
            continue
        cosines = (job.features(paths) * expected).sum(1)
        if job.faithful and not cosines.min() >= FAITHFUL:
            raise SystemExit(f"{name} has a cosine of {cosines.min():.4f} to the library's")
        checks[name] = {"mean cosine": f"{cosines.mean():.4f}"}
    return checks


def _race(
    jobs: dict[str, Job], shares: list[Paths], floor: Floor | None
) -> tuple[dict[str, Rates], dict[str, list[str | None]], Rates]:
    """Rates, labels, and the floor's rates. The order turns, so that none always goes first."""
    rates: dict[str, Rates] = {name: {} for name in jobs}
    labels, floors = {name: [] for name in jobs}, {}
    for turn, share in enumerate(tqdm(shares, unit="round", disable=None, leave=False)):
        for name in np.roll(list(jobs), turn).tolist():
            if turn % jobs[name].every == 0:
                started = time.perf_counter()
                labels[name] += jobs[name].labels(share)
                rates[name][turn] = len(share) / (time.perf_counter() - started)
            if floor and name == DEFAULT:
                floors[turn] = floor.images_a_second()
    return rates, labels, floors


def _row(name: str, own: Rates, rates: dict[str, Rates], shares: list[Paths]) -> Row:
    """Its rate over all of its rounds, and how ours compare with it in the same rounds."""

    def seconds(by_round: Rates) -> float:
        return sum(len(shares[turn]) / by_round[turn] for turn in own)

    return {
        "contender": name,
        "images a second": sum(len(shares[turn]) for turn in own) / seconds(own),
        "slowest round": min(own.values()),
        "fastest round": max(own.values()),
    } | {f"{ours} ÷ this": seconds(own) / seconds(rates[ours]) for ours in (DEFAULT, "label")}
