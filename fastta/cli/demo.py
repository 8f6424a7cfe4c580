"""`fastta demo`: the methods on drawn pictures and a toy model, with no network or data."""

import argparse
from pathlib import Path

from fastta.cli.arguments import at_least
from fastta.cli.console import Status, progress_bar, say

METHODS = {"zero-shot": "zero-shot", "rose": "ROSE", "rta": "RTA"}

CLOSING = """\
The model is a toy: it knows {classes} drawn shapes and nothing else. These figures
show that fastta works on this machine, not how much it helps CLIP on photos,
and a point or two either way is chance. For your own photos, run:

    fastta classify PHOTOS --classes cat,dog,fox"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("fastta-demo.png"),
        metavar="PNG",
        help="where to save the picture of the predictions (default: %(default)s)",
    )
    parser.add_argument(
        "--pictures",
        type=at_least(1),
        default=360,
        metavar="N",
        help="how many to draw and classify (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> int:
    if not args.output.parent.is_dir():
        raise ValueError(f"cannot save {args.output}: there is no folder {args.output.parent}")
    if args.output.suffix.lower() != ".png":
        raise ValueError(f"cannot save {args.output}: the name must end in .png")
    say("Loading PyTorch and the toy model...")
    from fastta.demo import CLASSES, draw_pictures
    from fastta.demo.report import print_table, save_sheet
    from fastta.demo.trial import run_trial

    clean, labels = draw_pictures(args.pictures)
    shifted, _ = draw_pictures(args.pictures, shifted=True)
    with progress_bar((1 + len(METHODS)) * args.pictures) as bar:
        unshifted = run_trial("zero-shot", clean, bar.update)
        trials = {name: run_trial(method, shifted, bar.update) for method, name in METHODS.items()}

    print_table(labels, unshifted, trials)
    save_sheet(shifted, labels, trials, args.output)
    print(f"Some of the pictures, with the predictions before and after: {args.output}\n")
    print(CLOSING.format(classes=len(CLASSES)))
    return Status.OK
