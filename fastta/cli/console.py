"""What every subcommand tells the terminal: messages, progress and its exit status."""

import sys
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


def progress_bar(total: int | None, *, unit: str = "image", **options: Any) -> Any:
    """A tqdm bar on standard error, shown only on a terminal."""
    from tqdm import tqdm

    return tqdm(total=total, unit=unit, disable=None, leave=False, dynamic_ncols=True, **options)
