"""What prompt tuning and pooled views do for accuracy, on photos of which every second is shifted.

    python benchmarks/prompt_accuracy.py PHOTOS --model local-dir:MODEL

PHOTOS holds a folder a class. The views are encoded once and kept in the feature store.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor
from tqdm import tqdm

from fastta import RtaCache
from fastta.encoders.encoder import Encoder
from fastta.encoders.tuning.step import TuningOptions
from fastta.encoders.tuning.tuner import PromptTuner
from fastta.encoders.views import Views
from fastta.evaluation.metrics import percent
from fastta.evaluation.streams import stream_order
from fastta.sources.images import class_folders, find_images, read_image
from fastta.sources.store import FeatureStore, default_folder, image_key

VIEWS = 64
BLUR_PIXELS = 1
NOISE = 0.03


def read_stream(root: Path) -> tuple[list[str], list[Image.Image], Tensor]:
    """Class names, and the photos and their labels in a shuffled order, the odd ones shifted."""
    folders = class_folders(root)
    files = [(path, i) for i, folder in enumerate(folders) for path in find_images([folder])]
    labels = torch.tensor([label for _, label in files])
    order = stream_order("shuffled", labels, seed=0)
    photos = [read_image(files[row][0]) for row in order.tolist()]
    rng = np.random.RandomState(0)
    photos[1::2] = [shifted(photo, rng) for photo in photos[1::2]]
    return [folder.name for folder in folders], photos, labels[order]


def shifted(photo: Image.Image, rng: np.random.RandomState) -> Image.Image:
    blurred = np.asarray(photo.filter(ImageFilter.GaussianBlur(BLUR_PIXELS)))
    noisy = blurred + rng.normal(0, 255 * NOISE, blurred.shape)
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def encode_views(encoder: Encoder, photos: list[Image.Image], folder: Path) -> Tensor:
    views = Views(encoder, views=VIEWS)
    recipe = {"encoder": encoder.identity, "precision": encoder.precision, "views": VIEWS}
    features = []
    with FeatureStore(folder, recipe) as store:
        for position, photo in enumerate(tqdm(photos, unit="photo", disable=None)):
            key = f"{image_key(photo)}-{position}"
            if (row := store.get(key)) is None:
                row = {"views": views.encode([views.prepare(photo)], [position])[0]}
                store.put(key, row)
            features.append(row["views"].to(encoder.device))
    return torch.stack(features)


def variants(encoder: Encoder, names: list[str], views: Tensor) -> Iterator[tuple[str, Tensor]]:
    """Each variant's name and scores. Only the last two pool, and only the last has a cache."""

    def tuned(pool: bool = False, **options: object) -> Tensor:
        return PromptTuner(encoder, names, TuningOptions(pool=pool, **options)).step(views)[1]

    yield "zero-shot", tuned(lr=0)
    yield "TPT", tuned(loss="entropy")
    for evidence, fusion, keep in product(("odds", "cosine"), ("avg", "dst"), (0.1, 0.9)):
        scores = tuned(evidence=evidence, fusion=fusion, keep=keep)
        yield f"{evidence}, {fusion}, keep {keep}: the step", scores
    yield "odds, avg, keep 0.1: never reset", tuned(episodic=False)
    scores = tuned(episodic=False, evidence="cosine", fusion="dst", keep=0.9)
    yield "cosine, dst, keep 0.9: never reset", scores
    yield "pooled views alone", tuned(pool=True, lr=0)
    yield "RTA, whole", whole_method(encoder, names, views)


def whole_method(encoder: Encoder, names: list[str], views: Tensor) -> Tensor:
    tuner = PromptTuner(encoder, names, TuningOptions())
    features, cosines = tuner.step(views)
    return RtaCache(tuner.text, logit_scale=encoder.logit_scale).step(features, cosines=cosines)


def zero_shot(encoder: Encoder, names: list[str], photos: list[Image.Image]) -> Tensor:
    batches = torch.stack([encoder.prepare(photo) for photo in photos]).split(32)
    features = torch.cat([encoder.encode_images(batch) for batch in batches])
    return features @ encoder.encode_classes(names).T


def print_row(name: str, scores: Tensor, labels: Tensor, note: str = "") -> None:
    right = scores.argmax(1).cpu() == labels
    figures = "".join(f"{percent(part):9.1f}" for part in (right, right[::2], right[1::2]))
    print(f"{name:36}{figures}  {note}".rstrip(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", default="ViT-B-16")
    parser.add_argument("--device")
    parser.add_argument("--store", type=Path, default=default_folder())
    parser.add_argument(
        "--half",
        nargs="+",
        choices=("fp16", "bf16"),
        help="compare these precisions with fp32 instead: zero-shot with both towers in them, "
        "and RTA with its text tower in them",
    )
    args = parser.parse_args()

    names, photos, labels = read_stream(args.photos)
    encoder = Encoder(args.model, device=args.device, precision="fp32")
    views = encode_views(encoder, photos, args.store)
    print(f"{f'top-1 %, {len(photos)} photos':36}{'all':>9}{'clean':>9}{'shifted':>9}")
    if not args.half:
        for name, scores in variants(encoder, names, views):
            print_row(name, scores, labels)
        return

    halves = [Encoder(args.model, device=args.device, precision=half) for half in args.half]
    for name, method, inputs in (("zero-shot", zero_shot, photos), ("RTA", whole_method, views)):
        exact = method(encoder, names, inputs)
        print_row(f"{name}, fp32", exact, labels)
        for half in halves:
            scores = method(half, names, inputs)
            changed = int((scores.argmax(1) != exact.argmax(1)).sum())
            print_row(f"{name}, {half.precision}", scores, labels, f"labels changed: {changed}")


if __name__ == "__main__":
    main()
