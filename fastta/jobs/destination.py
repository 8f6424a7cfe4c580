"""Where a job's rows go: a file or standard output, and a folder for each class."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fastta.io.images import EXTENSIONS
from fastta.io.outputs import LossCheck, Output, claim_output
from fastta.io.outputs.guard import Input
from fastta.io.rows import JSON_SUFFIXES, Format, Row
from fastta.io.sorting import Sorter


@dataclass(frozen=True, kw_only=True)
class Destination:
    """The fields are named like the flags."""

    output: str | None = None
    overwrite: bool = False
    format: str | None = None
    top_k: int = 3
    sort_into: str | None = None
    copy: bool = False

    def __post_init__(self) -> None:
        if self.copy and not self.sort_into:
            raise ValueError("--copy needs --sort-into DIR")
        if self.sort_into and os.path.exists(self.sort_into) and not os.path.isdir(self.sort_into):
            raise ValueError(f"--sort-into needs a folder, and {self.sort_into} is a file")
        if self.file is not None:
            check_file_name("--output", self.file)

    @property
    def file(self) -> str | None:
        """None for standard output."""
        return None if self.output in ("-", "/dev/stdout") else self.output

    @contextmanager
    def claim(self, loss: LossCheck, inputs: Iterable[Input] = ()) -> Iterator[Output | None]:
        if self.file is None:
            yield None
            return
        with claim_output(self.file, loss, overwrite=self.overwrite, inputs=inputs) as output:
            yield output

    def row_format(self, classes: Sequence[str], last_columns: tuple[str, ...] = ()) -> Format:
        is_json = (self.output or "").lower().endswith(JSON_SUFFIXES)
        name = self.format or ("jsonl" if is_json else "csv")
        return Format(name, min(self.top_k, len(classes)), last_columns)

    def sorter(self, classes: Sequence[str]) -> Sorter | None:
        return Sorter(self.sort_into, classes, copy=self.copy) if self.sort_into else None


def check_file_name(flag: str, name: str) -> None:
    if os.path.isdir(name) or not name:
        raise ValueError(f"{flag} needs a file, and {name!r} is a folder")
    if not Path(name).parent.is_dir():
        raise ValueError(f"{flag} {name}: the folder {Path(name).parent} does not exist")
    if Path(name).suffix.lower() in EXTENSIONS:
        raise ValueError(f"{flag} {name} is named like an image: choose another name")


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
