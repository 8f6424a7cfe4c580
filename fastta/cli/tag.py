"""`fastta tag`: a whole folder in, a row for each image, with the tags that apply to it."""

import argparse
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.cli.arguments import (
    add_copy_arguments,
    add_from_argument,
    add_model_arguments,
    add_path_arguments,
    add_row_arguments,
    add_tags_argument,
    add_xmp_argument,
)
from fastta.cli.console import Status, say
from fastta.cli.folder import only_encodes, photos_of, run_job
from fastta.cli.imports import lasting_imports
from fastta.jobs import defaults

if TYPE_CHECKING:
    from fastta.io.classes import ClassList
    from fastta.io.labels import TagAnswers
    from fastta.jobs.tags.tagging import TagFolder
    from fastta.jobs.taught.tags_file import TaughtTags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PATH... --tags LIST [options]"
    add_path_arguments(parser)
    add_tags_argument(parser)
    add_from_argument(parser, "start from", "tag")
    group = parser.add_argument_group("your answers")
    group.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="a table of path and tags, or earlier results that you have corrected; can be "
        "repeated. The answers from review count too, unless you give none",
    )
    group.add_argument(
        "--save",
        metavar="FILE",
        help="save all that the folder and your answers taught, for --from and fastta export",
    )
    group = add_row_arguments(parser)
    group.add_argument(
        "--sort-into", metavar="DIR", help="copy each image into a folder for each of its tags"
    )
    add_copy_arguments(group)
    add_xmp_argument(group, "tags")
    add_model_arguments(parser, aux_model=defaults.AUX_MODEL)


def run(args: argparse.Namespace) -> int:
    from fastta.cli.files import chosen_destination, chosen_images, named_inputs
    from fastta.cli.summary import TagSummary, source_lines, tag_lines

    started = time.monotonic()
    passed_over: Counter[str] = Counter()
    tags, earlier = chosen_start(args)
    images, destination = list(chosen_images(args, passed_over)), chosen_destination(args)

    with lasting_imports():
        from fastta.io.labels import read_tag_answers
        from fastta.jobs.tags.delivery import deliver

    given = read_tag_answers(args.labels, photos_of(args, images), tags, args.paths)
    folder = read_folder(args, images, given, earlier)
    if only_encodes():
        run_job(args, folder)
        return Status.OK

    inputs = [*named_inputs(args), *args.labels]
    tagged, rows, said, has_failed = deliver(
        folder, lambda: run_job(args, folder), destination, inputs=inputs, save=args.save
    )
    summary = TagSummary(passed_over, tagged.tags, finds_cutoffs=True)
    summary.add(rows)
    lines = summary.lines(f"in {time.monotonic() - started:.1f} s", tagged.route)
    say("\n".join(lines + source_lines(given, args.labels) + tag_lines(tagged) + said))
    return Status.SOME_IMAGES_FAILED if summary.failed or has_failed else Status.OK


def chosen_start(args: argparse.Namespace) -> tuple["ClassList", "TaughtTags | None"]:
    """The tags of --tags or --from, and what --from holds."""
    from fastta.io.classes import read_tags

    if args.tags is None and args.start_from is None:
        raise ValueError("give the tags, as in --tags dog,beach,sunset")
    if args.start_from is None:  # so that a slip shows before torch is imported
        return read_tags(args.tags), None

    from fastta.jobs.tags.tagging import tags_for
    from fastta.jobs.taught.tags_file import load_taught_tags

    earlier = load_taught_tags(args.start_from)
    return tags_for(args.tags, earlier), earlier


def read_folder(
    args: argparse.Namespace, images: list[Path], given: "TagAnswers", earlier: "TaughtTags | None"
) -> "TagFolder":
    from fastta.jobs.tags.tagging import TagFolder

    return TagFolder.read(images, given.tags, args.templates, given, earlier)
