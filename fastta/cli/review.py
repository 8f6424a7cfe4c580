"""`fastta review`: a page on this machine, to correct and measure a folder's labels or tags."""

import argparse
import os
from collections import Counter
from collections.abc import Callable, Generator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastta.cli import label, tag
from fastta.cli.arguments import add_copy_arguments, add_tags_argument, at_least
from fastta.cli.console import Status, say
from fastta.cli.folder import photos_of, run_in_parts

if TYPE_CHECKING:
    from fastapi import APIRouter

    from fastta.io.labels import Photos
    from fastta.io.labels.answering import AnswersFile
    from fastta.jobs.destination import Destination
    from fastta.jobs.setup import OnProgress
    from fastta.web.review.session import AnyReview

ONLY_FOR_CLASSES = {"classes": None, "min_similarity": "auto", "calibrate": None}  # and defaults


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("review")
    group.add_argument(
        "--labels",
        metavar="FILE",
        help="keeps your answers (default: fastta-labels.csv or fastta-tags.csv, in the photos' "
        "folder); or a folder of class folders, whose labels are to be checked",
    )
    group.add_argument(
        "--sort-into",
        metavar="DIR",
        help="where Export makes a folder for each class or tag (default: PHOTOS-sorted or "
        "PHOTOS-tagged, beside PHOTOS)",
    )
    add_copy_arguments(group)
    group.add_argument(
        "--port", type=at_least(0), default=0, metavar="N", help="(default: any free one)"
    )
    group.add_argument("--no-browser", action="store_true", help="only print the page's address")
    label.add_labelling_arguments(parser)
    add_tags_argument(parser)
    parser.usage = "%(prog)s PATH... (--classes LIST | --tags LIST) [options]"
    parser.epilog = "Stop it with Ctrl-C. Every answer is in the labels file by then."


def run(args: argparse.Namespace) -> int:
    from fastta.jobs.destination import check_file_name

    if args.labels is not None and not os.path.isdir(args.labels):
        check_file_name("--labels", args.labels)
    if _is_about_tags(args):
        _review_tags(args)
    else:
        _review_classes(args)
    return Status.OK


def _is_about_tags(args: argparse.Namespace) -> bool:
    from fastta.io.records import TAUGHT_TAGS, description_of

    saved = description_of(Path(args.start_from)) if args.start_from else None
    if args.tags is None and (saved or {}).get("kind") != TAUGHT_TAGS:
        return False
    for name, default in ONLY_FOR_CLASSES.items():
        if getattr(args, name) != default:
            raise ValueError(f"--{name.replace('_', '-')} does not apply to a review of tags")
    return True


def _review_classes(args: argparse.Namespace) -> None:
    classes, earlier = label.chosen_start(args, [args.labels] if args.labels else [])

    from fastta.io.labels import open_labels
    from fastta.web.review.classes.review import ClassReview
    from fastta.web.review.classes.routes import class_routes

    title, images, photos, destination = _chosen_files(args, "sorted")
    with open_labels(args.labels, args.paths, photos, classes) as file:
        folder = label.read_folder(args, images, file.labels.classes, file.labels, earlier)
        review = ClassReview(file, title=title, folder=args.sort_into)
        read = partial(run_in_parts, args, folder)
        _serve(args, file, review, class_routes(review, destination), read)


def _review_tags(args: argparse.Namespace) -> None:
    tags, earlier = tag.chosen_start(args)

    from fastta.io.labels import open_tag_answers
    from fastta.web.review.tags.review import TagReview
    from fastta.web.review.tags.routes import tag_routes

    title, images, photos, destination = _chosen_files(args, "tagged")
    with open_tag_answers(args.labels, args.paths, photos, tags) as file:
        folder = tag.read_folder(args, images, file.labels, earlier)
        review = TagReview(file, title=title, folder=args.sort_into)
        read = partial(run_in_parts, args, folder)
        _serve(args, file, review, tag_routes(review, destination), read)


def _chosen_files(
    args: argparse.Namespace, ending: str
) -> tuple[str, list[Path], "Photos", "Destination"]:
    """The page's title comes first. `ending` is that of the default for --sort-into."""
    from fastta.cli.files import chosen_destination, chosen_images
    from fastta.web.review.launch import each_once, main_folder

    home = main_folder(args.paths)
    args.sort_into = f"{home}-{ending}" if args.sort_into is None else args.sort_into
    images = each_once(chosen_images(args, Counter()))
    return home.name, images, photos_of(args, images), chosen_destination(args)


def _serve(
    args: argparse.Namespace,
    file: "AnswersFile[Any]",
    review: "AnyReview",
    routes: list["APIRouter"],
    read: Callable[["OnProgress"], Generator[Any, None, None]],
) -> None:
    from fastta.web.review.launch import run_review

    def announce(address: str) -> None:
        for notice in file.notices:
            say(notice)
        say(f"Your answers go to {file.path}. Stop with Ctrl-C. The page is at")
        print(address, flush=True)

    browser = not args.no_browser
    run_review(review, routes, read, port=args.port, browser=browser, on_address=announce)
    file.save()  # if it has only just gone
    if file.path.exists():
        say(f"Your answers are in {file.path}.")
    if review.unread and not args.no_store:
        say("Not all photos were read. Those that were are kept, and the next run goes on.")
