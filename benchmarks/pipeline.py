"""The whole job, from JPEG files to rows: fastta beside what else a user could run.

    python benchmarks/pipeline.py    # open_clip's ViT-B/16 on random weights, with no network
    python benchmarks/pipeline.py --model google/siglip-base-patch16-224 --photos FOLDER \\
        --aux-model facebook/dinov2-small --sections starts jobs

    jobs      images a second, in interleaved rounds
    limits    decoding alone and the models alone, to show which of them limits the jobs
    starts    whole commands: the first run, a rerun, and their memory
    cascade   `label --precision fast` on all of --photos
    answers   the accuracy of the default precision beside "faithful", on --sets

On the CPU, ONNX Runtime and OpenVINO take part after `pip install onnx onnxruntime openvino nncf`.
docs/performance.md explains the contenders.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from speed import answers, cascade, jobs, limits, photos, report, starts

from fastta.io.images import find_images
from fastta.models.open_clip.models import imagenet_classes

DEFAULTS = {
    "cpu": {"images": 192, "rounds": 6, "classes": 10},
    "cuda": {"images": 20_480, "rounds": 5, "classes": 1000},
}
MADE_UP_PHOTOS = 256  # which are repeated if more are needed
PHOTOS_IN_STARTS = 32
# Whole commands come first, while this process is small.
SECTIONS = ("starts", "cascade", "jobs", "limits", "answers")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--model",
        default="ViT-B-16-quickgelu",
        help="an open_clip architecture, which gets random weights, or a model of transformers",
    )
    parser.add_argument("--aux-model", default="none")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--photos", type=Path, help="JPEGs, best in a folder for each class")
    parser.add_argument("--sets", type=Path, nargs="+", help="each with a folder for each class")
    parser.add_argument("--store", default=True, help="where `answers` keeps its features")
    parser.add_argument("--release", type=Path, help="a built checkout of an earlier release")
    for name, on_cpu in DEFAULTS["cpu"].items():
        help = f"(default: {on_cpu} on the CPU, {DEFAULTS['cuda'][name]} on a GPU)"
        parser.add_argument(f"--{name}", type=int, help=help)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=["jobs"])
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    args = parser.parse_args()
    for name, value in DEFAULTS["cpu" if args.device == "cpu" else "cuda"].items():
        setattr(args, name, getattr(args, name) or value)
    args.pretrained = "openai" if "/" in args.model else "random"
    args.models = {
        name: vars(args)[name] for name in ("model", "pretrained", "aux_model", "device")
    }
    args.model_flags = [
        f"--{name.replace('_', '-')}={value}" for name, value in args.models.items()
    ]
    return args


def main() -> None:
    args = parse_arguments()
    machine, results = report.describe(torch.empty(0, device=args.device).device), {}
    print(f"{args.model}; {report.in_a_line(machine)}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = (
            [*find_images([args.photos])] if args.photos else photos.made_up(folder, MADE_UP_PHOTOS)
        )
        found = np.random.default_rng(0).permutation(found).tolist()
        classes = sorted({path.parent.name for path in found})
        args.has_class_folders = len(classes) > 1
        if not args.has_class_folders:
            classes = imagenet_classes()[: args.classes]
        raced = np.resize(found, args.images + jobs.SPARE_PHOTOS).tolist()
        sections = {
            "starts": starts.run(found[:PHOTOS_IN_STARTS], classes, folder, args.model_flags),
            "cascade": cascade.run(args, found, classes, folder),
            "jobs": jobs.run(args, raced, classes, folder),
            "limits": limits.run(args, raced),
            "answers": answers.run(args),
        }
        for section in sorted(args.sections, key=SECTIONS.index):
            results[section] = list(sections[section])
            report.print_table(section, results[section])
    if args.json:
        record = {"machine": machine, "model": args.model, **results}
        args.json.write_text(json.dumps(record, indent=1, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
