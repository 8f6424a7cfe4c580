"""`fastta label`: a whole folder in, a row for each image, labelled jointly."""

import argparse
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.cli.arguments import (
    MODEL_ARGUMENTS,
    add_image_arguments,
    add_model_arguments,
    add_output_arguments,
    add_store_arguments,
    add_threshold_arguments,
    chosen_store,
)
from fastta.cli.console import Status, progress_bar, say
from fastta.encoders.location import DEFAULT_AUX_MODEL, DEFAULT_LABEL_MODEL

if TYPE_CHECKING:
    from fastta.labelling import Labelled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_labelling_arguments(parser)
    add_output_arguments(parser)


def add_labelling_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds all that `label_images` reads."""
    add_image_arguments(parser)
    add_threshold_arguments(parser.add_argument_group("images of no class"), auto=True)
    add_model_arguments(parser, DEFAULT_LABEL_MODEL, DEFAULT_AUX_MODEL)
    add_store_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from fastta.cli.inputs import checked_inputs

    if args.classes is None:
        raise ValueError("give the classes, as in --classes cat,dog,fox")
    is_first = os.environ.get("RANK", "0") == "0"  # under torchrun, the others only encode
    if not is_first:
        args.output = None
    started = time.monotonic()
    with checked_inputs(args) as (found, passed_over):
        images = list(found)
        with progress_bar(len(images)) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            labelled = label_images(args, images, advance)
        return _deliver(args, labelled, passed_over, started) if is_first else Status.OK


def label_images(
    args: argparse.Namespace, images: Sequence[Path], progress: Callable[[int, int], object]
) -> "Labelled":
    from fastta.cli.inputs import images_in
    from fastta.labelling import label

    typical = images_in(args.calibrate, "--calibrate") if args.calibrate else None
    labelled = label(
        images,
        args.classes,
        min_similarity=None if args.min_similarity == -1 else args.min_similarity,
        store=chosen_store(args),
        progress=progress,
        distributed="WORLD_SIZE" in os.environ,
        **{name: getattr(args, name) for name in MODEL_ARGUMENTS},
    )
    if typical:
        labelled.calibrate(typical)
    return labelled


def _deliver(
    args: argparse.Namespace, labelled: "Labelled", passed_over: Counter[str], started: float
) -> int:
    from fastta.cli.rows import Format, open_output, row_of
    from fastta.cli.sorting import open_sorter, sort_rows, warn_of_stale
    from fastta.cli.summary import Summary

    classes, summary = labelled.classes, Summary(passed_over)
    form = Format.of(args, classes)
    rows = [row_of(prediction, classes, form.top_k) for prediction in labelled]
    for row in rows:
        summary.add(row)
    with ExitStack() as stack:
        lines = dict(enumerate(map(form.line, rows)))
        open_output(stack, args.output, form.header(), lines, in_order=True, append=False)
    sort_rows(sorter := open_sorter(args, classes), rows)
    if sorter is not None:
        sorter.tidy()
        warn_of_stale(sorter)

    how = f"into {len(classes):,} classes in {time.monotonic() - started:.1f} s"
    report = summary.lines("Labelled", how, labelled.collection.min_similarity)
    say("\n".join((summary.histogram() if args.histogram else []) + report))
    return Status.SOME_IMAGES_FAILED if summary.failed else Status.OK
