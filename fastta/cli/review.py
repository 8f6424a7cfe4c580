"""`fastta review`: a page on this machine, to correct a folder's labels and measure them."""

import argparse
import os
import sys
import webbrowser
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.cli.arguments import add_copy_arguments, at_least
from fastta.cli.console import Status, say
from fastta.cli.label import add_labelling_arguments, label_folder, read_folder

if TYPE_CHECKING:
    from fastta.jobs.folder.labelled import Labelled


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("review")
    group.add_argument(
        "--labels",
        metavar="FILE",
        help="keeps your answers (default: PHOTOS-labels.csv, for a folder PHOTOS)",
    )
    group.add_argument(
        "--sort-into",
        metavar="DIR",
        help="where Export makes a folder for each class (default: PHOTOS-sorted, beside PHOTOS)",
    )
    add_copy_arguments(group)
    group.add_argument(
        "--port", type=at_least(0), default=0, metavar="N", help="(default: any free one)"
    )
    group.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add_labelling_arguments(parser)
    parser.epilog = "Stop it with Ctrl-C. Every answer is in the labels file by then."


def run(args: argparse.Namespace) -> int:
    from fastta.cli.files import chosen_images
    from fastta.io.outputs.locks import sole_writer
    from fastta.jobs.destination import check_file_name

    if args.classes is None:
        raise ValueError("give the classes, as in --classes cat,dog,fox")
    folder = Path(os.path.abspath(next(filter(os.path.isdir, args.paths), "photos")))
    args.labels = f"{folder.name}-labels.csv" if args.labels is None else args.labels
    args.sort_into = f"{folder}-sorted" if args.sort_into is None else args.sort_into
    check_file_name("--labels", args.labels)
    images = chosen_images(args, Counter())
    with sole_writer(args.labels):
        _review(args, list(dict.fromkeys(images)), folder.name)
    return Status.OK


def _review(args: argparse.Namespace, images: list[Path], title: str) -> None:
    from fastta.cli.files import chosen_destination
    from fastta.io.labels import LabelsFile, Photos
    from fastta.jobs.folder.results import result_rows, results_table, sort_results
    from fastta.methods.prompts import resolve_classes
    from fastta.web.guard import new_token
    from fastta.web.review.app import review_app
    from fastta.web.review.session import Review
    from fastta.web.server import LOOPBACK, listen, serving

    destination = chosen_destination(args)

    def table(labelled: "Labelled") -> bytes:
        return results_table(labelled, destination).encode(errors="surrogateescape")

    def sort(labelled: "Labelled") -> str:
        return sort_results(labelled, result_rows(labelled, 0), destination)

    file = LabelsFile(args.labels, Photos(images), resolve_classes(args.classes))
    review = Review(file, title=title, folder=os.path.abspath(args.sort_into))
    with ExitStack() as stack:
        listener = stack.enter_context(listen(args.port))
        token, port = new_token(), listener.getsockname()[1]
        app = review_app(review, token=token, port=port, table=table, sort=sort)
        stack.enter_context(serving(app, listener))
        stack.enter_context(closing(review))  # first, so that waiting requests end

        address = f"http://{LOOPBACK}:{port}/?token={token}"
        say(f"Your answers go to {args.labels}. Stop with Ctrl-C. The page is at")
        print(address, flush=True)
        if not args.no_browser and _has_screen():
            webbrowser.open(address)
        folder = read_folder(args, images, file.labels.classes)
        labelled = label_folder(args, folder, lambda done, _: review.progress(done))
        with suppress(KeyboardInterrupt):
            review.follow(labelled)
    if file.labels.answers:
        say(f"Your answers are in {args.labels}: `fastta label --labels` reads them too.")


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
