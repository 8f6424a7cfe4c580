"""How well a saved classifier labels new images, and how its ONNX files compare with it.

    python benchmarks/taught.py features data/siglip data/practical
    python benchmarks/taught.py photos data/photos/clothing --keep build/taught

Each set is taught with 30 suggested answers on 70% of its images, and scored on the other 30%.
`photos` takes a folder of class folders, and runs the ONNX files with onnxruntime alone.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch

import fastta
from fastta.cli import main as fastta_command
from fastta.core.tensors import unit
from fastta.io.features import Features, read_features
from fastta.io.images import find_images
from fastta.jobs.taught.classifier import TaughtClassifier
from fastta.jobs.taught.file import read_taught
from fastta.jobs.taught.saving import lesson_of

TAUGHT_SHARE, ROUNDS, ANSWERS_A_ROUND = 0.7, 3, 10

# Prints a line for each file: images a second, and each photo's class. The files take turns.
RUN_ONNX = """
import sys, time
import numpy as np, onnxruntime
from PIL import Image

sessions = [onnxruntime.InferenceSession(file) for file in sys.argv[1:3]]
seconds, labels = [0, 0], [[], []]
for path in sys.argv[3:]:
    for number, session in enumerate(sessions):
        time.sleep(0.05)  # for the other file's threads to stop spinning
        start = time.perf_counter()
        pixels = np.asarray(Image.open(path).convert("RGB"))[None]
        labels[number].append(session.run(None, {"images": pixels})[0].argmax())
        seconds[number] += time.perf_counter() - start
assert "torch" not in sys.modules
for spent, given in zip(seconds, labels):
    print(len(given) / spent, *given)
"""


def on_features(data: Features, seed: int) -> list[float]:
    order = torch.randperm(len(data.image), generator=torch.Generator().manual_seed(seed))
    old, new = order.tensor_split([int(TAUGHT_SHARE * len(order))])

    def collection(rows: torch.Tensor) -> fastta.Collection:
        options = {"logit_scale": data.logit_scale, "min_similarity": "auto"}
        return fastta.Collection(data.image[rows], data.text, aux=data.aux[rows], **options)

    folder, whole = collection(old), collection(order)
    for _ in range(ROUNDS):
        asked = folder.suggest(ANSWERS_A_ROUND)
        for each in (folder, whole):
            each.teach(asked, data.label[old[asked]])
    lesson, _ = lesson_of(folder, {}, [None] * len(old), None)
    spaces = [unit(data.image[new]), unit(data.aux[new])]
    logits = [spaces[0] @ unit(data.text).T, whole.logits[len(old) :]]
    logits += [lesson.head.logits(spaces), lesson.aux_head.logits(spaces[1:])]
    return [100 * float((each.argmax(1) == data.label[new]).float().mean()) for each in logits]


def report_features(folders: list[Path], draws: int) -> None:
    print("| set | zero-shot | `label` on all | the saved file | its aux model alone |")
    print("|---|--:|--:|--:|--:|")
    for folder in folders:
        rows = {
            file.stem: np.mean([on_features(read_features(file), seed) for seed in range(draws)], 0)
            for file in sorted(folder.glob("*.npz"))
        }
        rows[f"mean of {folder.name}"] = np.mean(list(rows.values()), 0)
        for name, values in rows.items():
            print(f"| {name} |", *(f"{value:.1f} |" for value in values), flush=True)


def report_photos(folder: Path, work: Path) -> None:
    photos = list(find_images([folder]))
    random.Random(0).shuffle(photos)
    old, new = np.split(np.array(photos), [int(TAUGHT_SHARE * len(photos))])
    saved, files = work / f"{folder.name}.safetensors", []
    if not saved.exists():
        labelled = fastta.label(list(old), folder, labels="none")
        for _ in range(ROUNDS):
            labelled.teach({i: old[i].parent.name for i in labelled.suggest(ANSWERS_A_ROUND)})
        labelled.save(saved)
    for suffix, flags in {".onnx": [], ".small.onnx": ["--small"]}.items():
        files.append(saved.with_suffix(suffix))
        if not files[-1].exists():
            assert fastta_command(["export", str(saved), "-o", str(files[-1]), *flags]) == 0

    classifier = TaughtClassifier(read_taught(saved), store=True)
    ours = np.array([prediction.index for prediction in classifier.classify(list(new))])
    truth = np.array([classifier.classes.index(path.parent.name) for path in new])
    print(f"{folder.name}, {len(new)} new photos: {100 * np.mean(ours == truth):.1f}% right")
    lines = subprocess.check_output([sys.executable, "-c", RUN_ONNX, *files, *new], text=True)
    for file, line in zip(files, lines.splitlines(), strict=True):
        rate, *labels = map(float, line.split())
        print(
            f"  {file.name}: {100 * np.mean(truth == labels):.1f}% right, "
            f"{100 * np.mean(ours == labels):.1f}% the same, "
            f"{file.stat().st_size / 1e6:.1f} MB, {rate:.1f} images a second"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kind", choices=["features", "photos"])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the files for the next run")
    args = parser.parse_args()
    if args.kind == "features":
        report_features(args.folders, args.draws)
    for photos_folder in args.folders if args.kind == "photos" else ():
        with tempfile.TemporaryDirectory() as scratch:
            report_photos(photos_folder, args.keep or Path(scratch))
