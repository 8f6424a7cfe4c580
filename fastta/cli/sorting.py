"""`--sort-into`: a folder for each class, from rows."""

import argparse
import os
import warnings
from collections.abc import Iterable, Sequence

from fastta.cli.rows import Row
from fastta.sources.sorting import Sorter


def open_sorter(args: argparse.Namespace, classes: Sequence[str]) -> Sorter | None:
    return Sorter(args.sort_into, classes, copy=args.copy) if args.sort_into else None


def sort_rows(sorter: Sorter | None, rows: Iterable[Row]) -> int:
    """Returns how many images were sorted."""
    if sorter is None:
        return 0
    count = 0
    for row in rows:
        if row["error"]:
            continue
        if os.path.exists(row["path"]):
            sorter.place(row["path"], row["label"])
            count += 1
        else:
            warnings.warn(f"{row['path']} was gone before it could be sorted", stacklevel=1)
    return count


def warn_of_stale(sorter: Sorter | None) -> None:
    if sorter and (stale := sorter.stale()):
        warnings.warn(
            f"{len(stale):,} of the sorted images also lie under another class from an earlier "
            f"run, such as {stale[0]}: sort into an empty folder, or with `fastta label`",
            stacklevel=1,
        )
