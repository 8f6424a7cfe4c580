"""`fastta demo`: the methods on drawn pictures and a toy model, with no network or data."""

import argparse
import shlex
from pathlib import Path

from fastta.cli.arguments import add_overwrite_argument, at_least
from fastta.cli.console import Status, progress_bar, say
from fastta.io.outputs import Output, claim_output
from fastta.io.outputs.seals import unless_sealed

OPENING = """
A toy model knows {classes} drawn shapes, but has never seen them through a bad camera.
Each row is {count} new pictures, with a seed of its own."""

CLOSING = """\
zero-shot is the model alone. rose and gaussian answer each picture as it comes
(fastta classify), and joint sees them all at once (fastta label), all without
labels. In the last column joint asks for {labels}, and those count as right.

A chart and some of the answers are in {sheet}. To give labels yourself:

    {review}

The model is a toy: the README has the gains of real ones. For your own photos:

    fastta label PHOTOS --classes cat,dog,fox -o labels.csv"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("fastta-demo.png"),
        metavar="PNG",
        help="where to save the chart; pictures to review go in a folder beside it "
        "(default: %(default)s)",
    )
    parser.add_argument(
        "--pictures",
        type=at_least(1),
        default=360,
        metavar="N",
        help="how many to draw for each camera (default: %(default)s)",
    )
    add_overwrite_argument(parser)


def run(args: argparse.Namespace) -> int:
    folder = args.output.parent / f"{args.output.stem}-pictures"
    if not args.output.parent.is_dir():
        raise ValueError(f"cannot save {args.output}: there is no folder {args.output.parent}")
    if args.output.suffix.lower() != ".png":
        raise ValueError(f"cannot save {args.output}: the name must end in .png")
    if folder.is_file():
        raise ValueError(f"cannot save the pictures in {folder}: it is a file")
    with claim_output(args.output, unless_sealed, overwrite=args.overwrite) as output:
        _show(args, output, folder)
    return Status.OK


def _show(args: argparse.Namespace, output: Output, folder: Path) -> None:
    say("Loading PyTorch and the toy model...")
    from fastta.demo import CLASSES, MODEL
    from fastta.demo.cameras import CAMERAS
    from fastta.demo.report import print_table, save_pictures, save_sheet
    from fastta.demo.trial import LABELS, Bench

    bench, trials = Bench(), {}
    with progress_bar(len(CAMERAS) * args.pictures) as bar:
        for seed, (name, camera) in enumerate(CAMERAS.items()):
            trials[name] = bench.run(camera, args.pictures, seed)
            bar.update(args.pictures)

    print(OPENING.format(classes=len(CLASSES), count=args.pictures))
    print_table(trials)
    save_sheet(trials, output)
    save_pictures(next(iter(trials.values())).pictures, folder)
    review = ["fastta", "review", str(folder), "--classes", ",".join(CLASSES)]
    review += ["--model", MODEL, "--aux-model", "none"]
    print(CLOSING.format(labels=LABELS, sheet=args.output, review=shlex.join(review)))
