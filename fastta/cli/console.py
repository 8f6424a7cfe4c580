"""What every subcommand tells the terminal: messages, progress and its exit status."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any


class Status(IntEnum):
    """Exit statuses. argparse itself exits with 2 when the command is mistyped."""

    OK = 0
    FAILED = 1
    SOME_IMAGES_FAILED = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def say(message: str) -> None:
    """Print to standard error, above any progress bar."""
    from tqdm import tqdm

    tqdm.write(message, file=sys.stderr)


class _Sayer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.getMessage()} ...")


@contextmanager
def saying_slow_steps() -> Iterator[None]:
    """On a terminal, tell of what takes seconds and has no bar, such as loading a model."""
    log, sayer = logging.getLogger("fastta.models"), _Sayer()
    level = log.level
    if sys.stderr.isatty():
        log.addHandler(sayer)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(sayer)
        log.setLevel(level)


def progress_bar(total: int | None, *, unit: str = "image", **options: Any) -> Any:
    """A tqdm bar on standard error, shown only on a terminal."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, disable=None, leave=False, dynamic_ncols=True, **options)


@contextmanager
def counting_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar that is told how many images are done, and of how many."""
    with progress_bar(None) as bar:

        def advance(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield advance
