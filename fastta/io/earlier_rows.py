"""Whether the rows of an earlier run can be replaced, or hold something of the user's."""

import csv
import itertools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fastta.core.words import counted
from fastta.io.images import EXTENSIONS
from fastta.io.labels import NO_CLASS_CELL
from fastta.io.labels.entries import is_typed_over
from fastta.io.labels.stamps import Stamp
from fastta.io.outputs import LossCheck
from fastta.io.rows import COLUMNS, LABEL_COLUMNS, VIDEO_COLUMNS, Row

# Whether the run has the user's label for a row's photo: this very label, or with None any.
HasLabel = Callable[[str, Stamp, str | None], bool]

_NUMBERS = ("confidence", "similarity", "uncertainty", "time")
_WORDS = {"labelled_by": ("model", "user", "audit"), "check": ("yes",)}
_ENTRY = {"label", "probability"}  # of `top`
NOT_OURS = "does not hold rows as fastta writes them"


class Changed(Exception):
    """Its message says what was found."""


def unless_plain_rows(has_label: HasLabel = lambda path, stamp, label: False) -> LossCheck:
    def lost_labels(_: Path, lines: Iterator[str], is_json: bool) -> int:
        return sum(_would_lose_label(row, has_label) for row in _rows_in(lines, is_json))

    return loss_in_rows(lost_labels, "label")


def loss_in_rows(count_lost: Callable[[Path, Iterator[str], bool], int], noun: str) -> LossCheck:
    """`count_lost(path, lines, is_json)` counts the answers that would go, or raises `Changed`."""

    def loss(path: Path) -> str | None:
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            first = file.readline(1 << 20)
            try:
                count = count_lost(path, itertools.chain([first], file), first.startswith("{"))
            except Changed as found:
                return str(found)
            except (csv.Error, ValueError, TypeError, LookupError, AttributeError):
                return NOT_OURS
        if count:
            return (
                f"holds {counted(count, noun)} of yours that this run was not given "
                "(to use your corrections, give the file as --labels)"
            )
        return None

    return loss


def _rows_in(lines: Iterator[str], is_json: bool) -> Iterator[Row]:
    """Each row with `top1`, and without its empty cells."""
    for row in _json_rows(lines) if is_json else _csv_rows(lines):
        filled = {column: cell for column, cell in row.items() if cell not in (None, "")}
        if not _is_plain(filled):
            raise Changed(f"has been typed into, in the row of {row['path']!r}")
        yield filled


def _json_rows(lines: Iterator[str]) -> Iterator[Row]:
    for row in map(json.loads, filter(str.strip, lines)):
        top = row.pop("top")
        _check_columns([*row, *(key for entry in top for key in entry.keys() - _ENTRY)])
        yield row | {"top1": top[0]["label"] if top else None}


def _csv_rows(lines: Iterator[str]) -> Iterator[Row]:
    rows = csv.DictReader(lines, restkey="beyond the header", strict=True)
    header = list(rows.fieldnames or ())
    ranked = {f"top{k}{end}" for k in range(1, len(header)) for end in ("", "_probability")}
    _check_columns([column for column in header if column not in ranked])
    for row in rows:
        _check_columns([column for column in row if column not in ranked])
        yield row


def _check_columns(columns: list[str]) -> None:
    if not set(COLUMNS) <= set(columns):
        raise Changed(NOT_OURS)
    known = (*COLUMNS, *LABEL_COLUMNS, *VIDEO_COLUMNS)
    if own := [c for c in columns if c not in known or columns.count(c) > 1]:
        raise Changed(f"has a column of your own, {own[0]!r}")


def _is_plain(row: Row) -> bool:
    numbers = [cell for c, cell in row.items() if c in _NUMBERS or c.endswith("_probability")]
    has_words = all(row[column] in words for column, words in _WORDS.items() if column in row)
    has_stamp = Stamp.read(row.get("photo_hash", "")).cell == row.get("photo_hash", "")
    is_whole = ("error" in row) != ("confidence" in row)
    original = row.get("duplicate_of")
    has_path = (
        not original or Path(original).suffix.lower() in EXTENSIONS or os.path.exists(original)
    )
    return has_path and has_words and has_stamp and is_whole and all(map(is_number, numbers))


def is_number(cell: str | float) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _would_lose_label(row: Row, has_label: HasLabel) -> bool:
    path, label, correction = row["path"], row.get("label", ""), row.get("correction")
    stamp = Stamp.read(row.get("photo_hash", ""))
    is_users = row.get("labelled_by", "model") != "model"
    if correction and not (is_users and not label and correction == NO_CLASS_CELL):
        return not has_label(path, stamp, correction)
    if is_users and stamp.hash:  # a disputed label differs from top1, though nobody has typed
        is_retyped = not (stamp.has_label(label) and stamp.has_path(path))
    else:
        is_retyped = "error" in row or is_typed_over(label, row.get("top1", ""), stamp)
    if label and is_retyped:
        return not has_label(path, stamp, label)
    # A label that the row only repeats is outdated by any that the user has given since.
    return is_users and not has_label(path, stamp, None)
