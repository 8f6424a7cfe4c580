"""The whole job, from JPEG files to rows: fastta beside what else a user could run.

    python benchmarks/pipeline.py    # open_clip's ViT-B/16 on random weights, with no network
    python benchmarks/pipeline.py --model google/siglip-base-patch16-224 --photos FOLDER \\
        --aux-model facebook/dinov2-small --sections starts jobs

On the CPU, ONNX Runtime and OpenVINO take part after `pip install onnx onnxruntime openvino`.
docs/performance.md explains the contenders.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from speed import jobs, photos, report, starts

from fastta.io.images import find_images
from fastta.models.open_clip.models import imagenet_classes

DEFAULTS = {
    "cpu": {"images": 256, "rounds": 16, "classes": 10},
    "cuda": {"images": 20_480, "rounds": 5, "classes": 1000},
}
MADE_UP_PHOTOS = 64  # which are then repeated: no contender keeps anything of an image
PHOTOS_IN_STARTS = 32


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
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs (default: made-up ones)")
    for name, on_cpu in DEFAULTS["cpu"].items():
        help = f"(default: {on_cpu} on the CPU, {DEFAULTS['cuda'][name]} on a GPU)"
        parser.add_argument(f"--{name}", type=int, help=help)
    parser.add_argument("--sections", nargs="+", choices=["starts", "jobs"], default=["jobs"])
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    args = parser.parse_args()
    for name, value in DEFAULTS["cpu" if args.device == "cpu" else "cuda"].items():
        setattr(args, name, getattr(args, name) or value)
    args.pretrained = "openai" if "/" in args.model else "random"
    return args


def main() -> None:
    args = parse_arguments()
    machine, results = report.describe(torch.empty(0, device=args.device).device), {}
    print(
        f"{args.model}, {args.classes} classes, {args.rounds} rounds; {report.in_a_line(machine)}"
    )
    classes = imagenet_classes()[: args.classes]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        found = (
            [*find_images([args.photos])] if args.photos else photos.made_up(folder, MADE_UP_PHOTOS)
        )
        paths = np.resize(np.random.default_rng(0).permutation(found), args.images).tolist()
        if "starts" in args.sections:  # first, while this process is small
            flags = ["--model", args.model, "--pretrained", args.pretrained]
            flags += ["--aux-model", args.aux_model, "--device", args.device]
            results["starts"] = list(starts.run(paths[:PHOTOS_IN_STARTS], classes, folder, flags))
            report.print_table("whole commands", results["starts"])
        if "jobs" in args.sections:
            results["jobs"] = list(jobs.run(args, paths, classes, folder))
            report.print_table("from JPEG files to rows", results["jobs"])
    if args.json:
        record = {"machine": machine, "model": args.model, **results}
        args.json.write_text(json.dumps(record, indent=1, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
