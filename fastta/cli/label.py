"""`fastta label`: a whole folder in, a row for each image, labelled jointly."""

import argparse
import os
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.cli.arguments import (
    add_from_argument,
    add_image_arguments,
    add_model_arguments,
    add_output_arguments,
    add_split_arguments,
    add_xmp_argument,
    at_least,
)
from fastta.cli.console import Status, say
from fastta.cli.folder import only_encodes, photos_of, run_job
from fastta.cli.imports import lasting_imports
from fastta.jobs import defaults

if TYPE_CHECKING:
    from fastta.io.classes import ClassList
    from fastta.io.labels import Labels
    from fastta.jobs.folder.labelling import Folder
    from fastta.jobs.taught.file import Taught


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your labels")
    group.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="a table of path and label (CSV, .xlsx or another tool's export), earlier results "
        "with corrections, or a folder with a folder for each class; can be repeated. The answers "
        "from review count too, unless you give none",
    )
    group.add_argument(
        "--suggest",
        type=at_least(1),
        metavar="N",
        help="in place of results, add the N images most worth labelling to the output",
    )
    group.add_argument(
        "--audit",
        type=at_least(1),
        metavar="N",
        help="the same with N random images, whose labels then measure the accuracy",
    )
    group.add_argument(
        "--save",
        metavar="FILE",
        help="save all that the folder and your labels taught, for --from and fastta export",
    )
    add_labelling_arguments(parser)
    add_xmp_argument(add_output_arguments(parser), "class")
    add_split_arguments(parser)


def add_labelling_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds all that `read_folder` and `run_job` read."""
    add_image_arguments(parser)
    add_from_argument(parser, "start from")
    group = parser.add_argument_group("images of no class").add_mutually_exclusive_group()
    group.add_argument(
        "--min-similarity",
        type=threshold,
        default="auto",
        metavar="X",
        help="an image less similar than this to every class gets no label; "
        "auto finds the threshold, and none turns it off (default: auto)",
    )
    group.add_argument(
        "--calibrate",
        metavar="DIR",
        help="set --min-similarity from about 20 images that do belong to the classes",
    )
    add_model_arguments(parser, aux_model=defaults.AUX_MODEL)


def threshold(text: str) -> float | str:
    return text.lower() if text.lower() in ("auto", "none") else float(text)


def run(args: argparse.Namespace) -> int:
    from fastta.cli.files import chosen_destination, chosen_images, named_inputs
    from fastta.cli.summary import Summary, label_lines, source_lines

    check_classes(args, args.labels)
    started = time.monotonic()
    passed_over: Counter[str] = Counter()
    images, destination = list(chosen_images(args, passed_over)), chosen_destination(args)

    with lasting_imports():
        from fastta.io.labels import read_labels
        from fastta.jobs.folder.delivery import Delivery

    delivery = Delivery(
        destination,
        named_inputs(args),
        args.labels,
        suggest=args.suggest or 0,
        audit=args.audit or 0,
        save=args.save,
        xmp=args.xmp,
    )
    named = delivery.labels_files
    classes, earlier = chosen_start(args, args.labels)
    given = read_labels(named, photos_of(args, images), classes, args.paths)
    folder = read_folder(args, images, classes, given, earlier)
    if only_encodes():
        run_job(args, folder)
        return Status.OK

    labelled, rows, said, has_failed = delivery.make(folder, lambda: run_job(args, folder))
    summary = Summary(passed_over, knows_no_class=bool(earlier and earlier.lesson.knows_no_class))
    summary.add(rows)
    how = f"into {len(labelled.classes):,} classes in {time.monotonic() - started:.1f} s"
    lines = summary.histogram() if args.histogram else []
    lines += summary.lines("Labelled", how, labelled.route, labelled.collection.min_similarity)
    say("\n".join(lines + source_lines(given, args.labels) + label_lines(labelled) + said))
    return Status.SOME_IMAGES_FAILED if summary.failed or has_failed else Status.OK


def check_classes(args: argparse.Namespace, labels: Sequence[str]) -> None:
    if args.classes is None and args.start_from is None and not any(map(os.path.isdir, labels)):
        raise ValueError("give the classes, as in --classes cat,dog,fox")


def chosen_start(
    args: argparse.Namespace, labels: Sequence[str]
) -> tuple["ClassList", "Taught | None"]:
    """The classes of --classes, --from or a folder among --labels, and what --from holds."""
    check_classes(args, labels)
    from fastta.jobs.folder.labelling import classes_for
    from fastta.jobs.taught.file import load_taught

    earlier = load_taught(args.start_from)
    return classes_for(args.classes, labels, earlier), earlier


def read_folder(
    args: argparse.Namespace,
    images: list[Path],
    classes: "ClassList",
    given: "Labels",
    earlier: "Taught | None",
) -> "Folder":
    from fastta.io.gathering import images_in
    from fastta.jobs.folder.labelling import Folder

    typical = images_in(args.calibrate, "--calibrate") if args.calibrate else ()
    return Folder.read(
        images, classes, args.templates, args.min_similarity, given, earlier, typical
    )
