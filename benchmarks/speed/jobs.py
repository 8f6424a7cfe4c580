"""From JPEG files to rows: fastta beside its peers, in interleaved rounds."""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

import fastta
from fastta.models.encoder import Encoder
from speed import peers, photos
from speed.clock import Row
from speed.floor import Floor

Paths = Sequence[Path]

FAITHFUL = 0.999  # the least cosine to the library's own features
CHECKED_PHOTOS, LARGE_PHOTOS = 4, 4
FILLED_SHARE = 0.75  # of the classes, as on ImageNet after a long stream
DEFAULT = "fastta"


@dataclass(frozen=True)
class Job:
    rows: Callable[[Paths], list]
    features: Callable[[Paths], Tensor] | None = None  # to check it by
    faithful: bool = True
    every: int = 1  # rounds


def run(args: argparse.Namespace, paths: Paths, classes: list[str], folder: Path) -> Iterator[Row]:
    make = partial(
        fastta.Classifier, classes, model=args.model, pretrained=args.pretrained, device=args.device
    )
    ours = make(method="rose")
    filled = _fill(ours.cache)
    print(f"fastta: {ours.route}; ROSE on the {ours.cache.backend} back end, {filled:.0%} full")
    encoder, pipeline = ours._setup.main, ours._pipeline
    if args.pretrained == "random":
        library = peers.OpenClip(args.model, ours.device, pipeline.batch_size, pipeline.workers)
    else:
        library = peers.Transformers(args.model, ours.device)

    jobs, floor = {DEFAULT: _classifying(ours)}, None
    zero_shot = partial(
        _zero_shot, text=ours.cache.text, classes=classes, scale=encoder.logit_scale
    )
    if ours.device.type == "cpu":
        large = photos.enlarged(folder, paths[:LARGE_PHOTOS])
        jobs["fastta, 12 megapixels"] = Job(
            lambda some: _rows(ours, np.resize(large, len(some)).tolist()), every=4
        )
        jobs["fastta, fast"] = _classifying(make(method="rose", precision="fast"), faithful=False)
        if args.aux_model != "none":
            with_aux = make(method="gaussian", aux_model=args.aux_model)
            jobs["fastta's label, with the aux model"] = Job(partial(_label, with_aux), every=4)
        jobs |= {name: zero_shot(loop) for name, loop in _runtimes(library, encoder, folder)}
        floor = Floor(library, encoder.size, encoder.route.products)
    else:
        jobs["fastta, zero-shot"] = _classifying(make(method="zero-shot"))
    jobs[library.loop_name] = zero_shot(library.loop)

    shares = [share.tolist() for share in np.array_split(np.array(paths), args.rounds)]
    cosines = _check(jobs, library, shares[0][: CHECKED_PHOTOS if floor else None])
    rates, floors = _race(jobs, shares, floor)
    for name, by_round in rates.items():
        yield _row(name, by_round, rates[DEFAULT], shares) | cosines.get(name, {})
    if floor:
        name = f"floor: {floor.operations / 1e9:.1f} GFLOP of products"
        yield _row(name, floors, rates[DEFAULT], shares)


def _fill(cache: fastta.RoseCache) -> float:
    """Random weights send all photos to a few classes, and a nearly empty cache costs less."""
    text, capacity = cache.text, cache.options["capacity"]
    cache.step(text[: int(FILLED_SHARE * len(text))].repeat(capacity, 1))
    return sum(cache.stats()["entries"]) / (len(text) * capacity)


def _classifying(classifier: fastta.Classifier, *, faithful: bool = True) -> Job:
    return Job(
        partial(_rows, classifier), lambda paths: classifier.encode(paths).features, faithful
    )


def _rows(classifier: fastta.Classifier, paths: Paths) -> list:
    return [(p.path, p.label, p.confidence) for p in classifier.classify(paths)]


def _label(classifier: fastta.Classifier, paths: Paths) -> list:
    """What `fastta.label` does once its models are loaded."""
    encoded = classifier.encode(paths)
    collection = fastta.Collection(encoded.features, classifier.cache.text, aux=encoded.aux)
    return _top(paths, collection.logits, classifier.classes)


def _zero_shot(
    loop: Callable[[Paths], Tensor], text: Tensor, classes: list[str], scale: float
) -> Job:
    return Job(lambda paths: _top(paths, scale * loop(paths) @ text.T, classes), loop)


def _top(paths: Paths, logits: Tensor, classes: Sequence[str]) -> list:
    confidences, labels = (part.tolist() for part in logits.softmax(1).max(1))
    return list(zip(paths, (classes[label] for label in labels), confidences, strict=True))


def _runtimes(
    library: peers.Library, encoder: Encoder, folder: Path
) -> Iterator[tuple[str, peers.RuntimeLoop]]:
    graph = folder / "model.onnx"
    for package, (name, load) in peers.RUNTIMES.items():
        if not find_spec(package) or not find_spec("onnx"):
            print(f"{name} is left out: pip install onnx {package}")
            continue
        if not graph.exists():
            peers.export(library, encoder.size, graph)
        yield (
            name,
            peers.RuntimeLoop(load(graph, torch.get_num_threads()), library, encoder.prepare),
        )


def _check(jobs: dict[str, Job], library: peers.Library, paths: Paths) -> dict[str, Row]:
    """A time means nothing unless all compute the same features. This also warms each up."""
    expected, cosines = library.loop(paths), {}
    for name, job in jobs.items():
        if job.features is None:
            job.rows(paths)
            continue
        least = float((job.features(paths) * expected).sum(1).min())
        if job.faithful and not least >= FAITHFUL:
            raise SystemExit(f"{name} has a cosine of {least:.4f} to the library's features")
        cosines[name] = {"least cosine": f"{least:.5f}"}
    return cosines


def _race(
    jobs: dict[str, Job], shares: list[Paths], floor: Floor | None
) -> tuple[dict[str, dict[int, float]], dict[int, float]]:
    """Images a second in each round. The order turns, so that none always goes first."""
    rates: dict[str, dict[int, float]] = {name: {} for name in jobs}
    floors = {}
    for turn, share in enumerate(tqdm(shares, unit="round", disable=None, leave=False)):
        for name in np.roll(list(jobs), turn).tolist():
            if turn % jobs[name].every == 0:
                started = time.perf_counter()
                jobs[name].rows(share)
                rates[name][turn] = len(share) / (time.perf_counter() - started)
            if floor and name == DEFAULT:
                floors[turn] = floor.images_a_second()
    return rates, floors


def _row(name: str, rates: dict[int, float], ours: dict[int, float], shares: list[Paths]) -> Row:
    """Its rate over all of its rounds, and how that compares with fastta's in the same rounds."""
    count = sum(len(shares[turn]) for turn in rates)
    own, default = (sum(len(shares[turn]) / r[turn] for turn in rates) for r in (rates, ours))
    return {
        "contender": name,
        "photos": count,
        "images a second": count / own,
        "slowest round": min(rates.values()),
        "fastest round": max(rates.values()),
        "fastta ÷ this": own / default,
    }
