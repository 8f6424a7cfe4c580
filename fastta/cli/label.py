"""`fastta label`: a whole folder in, a row for each image, labelled jointly."""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.cli.arguments import (
    add_image_arguments,
    add_model_arguments,
    add_output_arguments,
    add_threshold_arguments,
    at_least,
    chosen_models,
)
from fastta.cli.console import Status, counting_bar, say
from fastta.jobs import defaults

if TYPE_CHECKING:
    from fastta.io.classes import ClassList
    from fastta.jobs.folder.labelled import Labelled
    from fastta.jobs.folder.labelling import Folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your labels")
    group.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="a CSV file of path and label, or earlier results with corrections; can be repeated",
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
    add_labelling_arguments(parser)
    add_output_arguments(parser)


def add_labelling_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds all that `read_folder` and `label_folder` read."""
    add_image_arguments(parser)
    add_threshold_arguments(parser.add_argument_group("images of no class"), auto=True)
    add_model_arguments(parser, aux_model=defaults.AUX_MODEL)


def run(args: argparse.Namespace) -> int:
    from fastta.cli.files import chosen_destination, chosen_images, named_inputs
    from fastta.cli.summary import Summary, label_lines
    from fastta.io.earlier_rows import unless_plain_rows
    from fastta.io.outputs import nothing_lost

    if args.classes is None:
        raise ValueError("give the classes, as in --classes cat,dog,fox")
    started, asks = time.monotonic(), bool(args.suggest or args.audit)
    passed_over: Counter[str] = Counter()
    images, destination = list(chosen_images(args, passed_over)), chosen_destination(args)

    from fastta.jobs.folder.questions import ask, question_file, with_questions
    from fastta.jobs.folder.results import result_rows, sort_results, write_results

    questions = question_file(destination) if asks else None
    folder = read_folder(args, images, args.classes, with_questions(args.labels, questions))
    if os.environ.get("RANK", "0") != "0":  # under torchrun, the others only encode
        label_folder(args, folder, None)
        return Status.OK
    if asks:  # questions are only added to their file
        claim = destination.claim(nothing_lost, named_inputs(args))
    else:
        loss = unless_plain_rows(folder.given.covers) if folder.given else unless_plain_rows()
        claim = destination.claim(loss, [*named_inputs(args), *args.labels])
    with claim as output:
        with counting_bar() as advance:
            labelled = label_folder(args, folder, advance)
        rows, last_words = result_rows(labelled, destination.top_k), label_lines(labelled)
        if args.labels and not last_words:
            last_words.append(f"There are no labels of yours in {', '.join(args.labels)}.")
        if asks:
            counts = {"suggest": args.suggest or 0, "audit": args.audit or 0}
            last_words.append(ask(labelled, questions, **counts))
        else:
            write_results(labelled, rows, destination, output)
        if args.sort_into:
            last_words.append(sort_results(labelled, rows, destination))

    summary = Summary(passed_over)
    summary.add(rows)
    how = f"into {len(labelled.classes):,} classes in {time.monotonic() - started:.1f} s"
    report = summary.lines("Labelled", how, labelled.route, labelled.collection.min_similarity)
    say("\n".join((summary.histogram() if args.histogram else []) + report + last_words))
    return Status.SOME_IMAGES_FAILED if summary.failed else Status.OK


def read_folder(
    args: argparse.Namespace,
    images: list[Path],
    classes: "str | ClassList",
    labels: Sequence[str] = (),
) -> "Folder":
    from fastta.jobs.folder.labelling import Folder

    threshold = None if args.min_similarity == -1 else args.min_similarity
    return Folder.read(images, classes, args.templates, threshold, labels)


def label_folder(
    args: argparse.Namespace, folder: "Folder", progress: Callable[[int, int], object] | None
) -> "Labelled":
    from fastta.io.gathering import images_in
    from fastta.jobs.setup import Setup
    from fastta.jobs.team import joined_team

    typical = images_in(args.calibrate, "--calibrate") if args.calibrate else None
    with joined_team() as team:
        labelled = folder.label(Setup(**chosen_models(args), team=team), progress)
    if typical:
        labelled.calibrate(typical)
    return labelled
