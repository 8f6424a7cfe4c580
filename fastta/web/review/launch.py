"""`fastta review` from start to end: the server, the browser and the work on the labels."""

import functools
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from fastta.core.words import describe
from fastta.jobs.destination import Destination
from fastta.jobs.folder.labelled import Labelled
from fastta.jobs.setup import OnProgress
from fastta.web.guard import new_token
from fastta.web.review.app import review_app
from fastta.web.review.opening import Opener
from fastta.web.review.session import Review
from fastta.web.server import LOOPBACK, listen, serving


def main_folder(paths: Iterable[str]) -> Path:
    """The folder that the page and its exports are named for."""
    return Path(os.path.abspath(next(filter(os.path.isdir, paths), "photos")))


def each_once(images: Iterable[Path]) -> list[Path]:
    """A photo that was named twice, even by two ways to its folder, is one photo."""
    real_folder = functools.cache(os.path.realpath)
    found: dict[tuple[str, str], Path] = {}
    for image in images:
        found.setdefault((real_folder(image.parent), image.name), image)
    return list(found.values())


def run_review(
    review: Review,
    label: Callable[[OnProgress], Labelled],
    destination: Destination,
    *,
    port: int,
    browser: bool,
    on_address: Callable[[str], object],
) -> None:
    """Serve the page until Ctrl-C or `review.close`. The page is up while `label` still works."""
    with ExitStack() as stack:
        listener = stack.enter_context(listen(port))
        opener = stack.enter_context(closing(Opener()))
        token, port = new_token(), listener.getsockname()[1]
        app = review_app(review, destination, token=token, port=port, on_visit=opener.close)
        stack.enter_context(serving(app, listener))
        stack.enter_context(closing(review))  # first, so that waiting requests end

        address = f"http://{LOOPBACK}:{port}/?token={token}"
        on_address(address)
        is_opening = browser and opener.open(address)
        try:
            labelled = label(review.progress)
            with suppress(KeyboardInterrupt):  # which is how a review is meant to end
                review.follow(labelled)
        except Exception as error:
            review.fail(describe(error), is_opening=is_opening)
            raise
