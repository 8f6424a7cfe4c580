"""A folder of JPEGs to predictions: ROSE beside zero-shot and a usual open_clip loop.

    python benchmarks/pipeline.py

The weights are random, which changes no timing. It also times how long fastta takes to start.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

import fastta

PHOTO_SIZE = (500, 375)  # ImageNet's most common
DISTINCT_PHOTOS = 64
FILLED_SHARE = 0.75  # of the classes, as on ImageNet after a long stream
STARTS = {
    "import torch": ["-c", "import torch"],
    "import fastta": ["-c", "import fastta"],
    "from fastta import RoseCache": ["-c", "from fastta import RoseCache"],
    "fastta --help": ["-m", "fastta", "--help"],
}


def write_photos(folder: Path, count: int) -> list[Path]:
    """Smooth colours under grain, which gives files of about 100 kB, as ImageNet's are."""
    rng = np.random.default_rng(0)
    paths = [folder / f"{number:06}.jpg" for number in range(count)]
    for path in paths[:DISTINCT_PHOTOS]:
        coarse = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
        smooth = np.asarray(coarse.resize(PHOTO_SIZE, Image.Resampling.BICUBIC))
        grainy = (smooth + rng.normal(0, 14, smooth.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(grainy).save(path, quality=95)
    for number, path in enumerate(paths[DISTINCT_PHOTOS:]):
        path.write_bytes(paths[number % DISTINCT_PHOTOS].read_bytes())
    return paths


class Photos(Dataset):
    def __init__(self, paths: list[Path], preprocess: Callable[[Image.Image], Tensor]) -> None:
        self.paths, self.preprocess = paths, preprocess

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        return self.preprocess(Image.open(self.paths[index]))


class UsualLoop:
    """Zero-shot with a DataLoader: workers kept alive, pinned memory, and autocast on a GPU."""

    def __init__(self, name: str, paths: list[Path], like: fastta.Classifier) -> None:
        import open_clip

        torch.manual_seed(0)  # the weights that fastta calls "random"
        model, _, preprocess = open_clip.create_model_and_transforms(name, load_weights=False)
        self.device, self.text = like.device, like.cache.text
        self.model = model.eval().to(self.device)
        self.loader = DataLoader(
            Photos(paths, preprocess),
            batch_size=like._pipeline.batch_size,
            num_workers=like._pipeline.workers,
            persistent_workers=True,
            pin_memory=self.device.type == "cuda",
        )

    @torch.inference_mode()
    def __call__(self) -> Tensor:
        similarities, predictions = [], []
        for pixels in self.loader:
            with torch.autocast(self.device.type, enabled=self.device.type == "cuda"):
                features = self.model.encode_image(pixels.to(self.device, non_blocking=True), True)
            cosines = features.float() @ self.text.T
            predictions.append((100 * cosines).softmax(-1).argmax(-1))
            similarities.append(cosines.amax(-1))
        torch.cat(predictions).tolist()
        return torch.cat(similarities).cpu()


def classify(classifier: fastta.Classifier, folder: Path) -> Tensor:
    return torch.tensor([prediction.similarity for prediction in classifier.classify(folder)])


def fill(cache: fastta.RoseCache) -> float:
    """Random weights send all photos to a few classes, and a nearly empty cache costs less."""
    text, capacity = cache.text, cache.options["capacity"]
    cache.step(text[: int(FILLED_SHARE * len(text))].repeat(capacity, 1))
    return sum(cache.stats()["entries"]) / (len(text) * capacity)


def interleaved(tasks: dict[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """Seconds for each task in each round. The order turns, so that none always goes first."""
    names = list(tasks)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in np.roll(names, turn).tolist():
            started = time.perf_counter()
            tasks[name]()
            seconds[name].append(time.perf_counter() - started)
    return seconds


def time_pipelines(args: argparse.Namespace, folder: Path) -> dict[str, list[float]]:
    paths = write_photos(folder, args.images)
    make = partial(
        fastta.Classifier, "imagenet", model=args.model, pretrained="random", device=args.device
    )
    rose, zero_shot = make(method="rose"), make(method="zero-shot")
    print(f"ROSE on the {rose.cache.backend} back end, {fill(rose.cache):.0%} of its slots filled")
    tasks = {
        "rose": partial(classify, rose, folder),
        "zero-shot": partial(classify, zero_shot, folder),
        "open_clip loop": UsualLoop(args.model, paths, like=rose),
    }
    # This also warms all three up.
    first, *others = (task() for task in tasks.values())
    for other in others:
        torch.testing.assert_close(
            other, first, rtol=0, atol=1e-4 if args.device == "cpu" else 5e-3
        )

    seconds = interleaved(tasks, args.rounds)
    rates = {name: [args.images / each for each in taken] for name, taken in seconds.items()}
    print(f"{'images a second':30}{'median':>10}{'lowest':>10}{'highest':>10}{'ROSE / this':>13}")
    for name, rate in rates.items():
        median = statistics.median(rate)
        ratio = statistics.median(rates["rose"]) / median
        print(f"{name:30}{median:10.2f}{min(rate):10.2f}{max(rate):10.2f}{ratio:13.3f}")
    return rates


def time_starts(rounds: int) -> dict[str, list[float]]:
    start = partial(subprocess.run, check=True, capture_output=True)
    tasks = {name: partial(start, [sys.executable, *words]) for name, words in STARTS.items()}
    seconds = interleaved(tasks, rounds)
    print(f"{'seconds to start':30}{'median':>10}{'over torch':>12}")
    for name, taken in seconds.items():
        median = statistics.median(taken)
        print(
            f"{name:30}{median:10.3f}{median - statistics.median(seconds['import torch']):+12.3f}"
        )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="ViT-B-16-quickgelu")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--images", type=int, help="(default: 32 on the CPU, 8192 on a GPU)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    args = parser.parse_args()

    on_gpu = args.device.startswith("cuda")
    args.images = args.images or (8192 if on_gpu else 32)
    threads = f"{args.device}, {torch.get_num_threads()} threads"
    machine = torch.cuda.get_device_name(args.device) if on_gpu else threads
    setting = f"{args.model}, 1000 classes, {args.images} JPEGs, {args.rounds} rounds, {machine}"
    print(setting)
    starts = time_starts(args.rounds)
    with tempfile.TemporaryDirectory() as folder:
        rates = time_pipelines(args, Path(folder))
    if args.json:
        record = {"setting": setting, "torch": torch.__version__}
        record |= {"images_a_second": rates, "seconds_to_start": starts}
        args.json.write_text(json.dumps(record, indent=2), encoding="utf-8")


if __name__ == "__main__":
    main()
