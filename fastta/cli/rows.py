"""The rows of `classify` and `label`, as CSV or JSON Lines, in the order the images were given."""

import argparse
import csv
import io
import json
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from fastta.core.storage import write_atomically
from fastta.prediction import Prediction, likeliest
from fastta.sources.spreadsheet import as_text, path_as_text

Row = dict[str, Any]
COLUMNS = ("path", "label", "confidence", "similarity", "uncertainty", "error")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def row_of(prediction: Prediction, classes: Sequence[str], top_k: int) -> Row:
    row: Row = {column: _rounded(getattr(prediction, column)) for column in COLUMNS}
    row["top"] = [
        entry | {"probability": _rounded(entry["probability"])}
        for entry in likeliest(prediction, classes, top_k)
    ]
    return row


def _rounded(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value


@dataclass(frozen=True)
class Format:
    name: str  # "csv" or "jsonl"
    top_k: int
    last_columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, args: argparse.Namespace, classes: Sequence[str]) -> "Format":
        is_json = (args.output or "").lower().endswith(JSON_SUFFIXES)
        return cls(args.format or ("jsonl" if is_json else "csv"), min(args.top_k, len(classes)))

    def header(self) -> str:
        if self.name == "jsonl":
            return ""
        ranks = range(1, self.top_k + 1)
        top = (f"top{k}{end}" for k in ranks for end in ("", "_probability"))
        return _csv_line([*COLUMNS, *top, *self.last_columns])

    def line(self, row: Row) -> str:
        if self.name == "jsonl":
            return json.dumps(row) + "\n"
        top = [value for entry in row["top"] for value in entry.values()]
        cells = [row[column] for column in COLUMNS[1:]] + (top or [None] * 2 * self.top_k)
        cells += [row[column] for column in self.last_columns]
        guarded = [as_text(cell) if isinstance(cell, str) else cell for cell in cells]
        return _csv_line([path_as_text(row["path"]), *guarded])


def _csv_line(cells: Iterable[Any]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)  # its own line end makes it quote both CR and LF
    return text.getvalue().removesuffix("\r\n") + "\n"


class StreamOutput:
    """For a terminal or a pipe: a row waits until the rows before it have been written."""

    def __init__(self, stream: TextIO, header: str, finished: dict[int, str]) -> None:
        self._stream = stream
        self._waiting: dict[int, str] = {}
        self._next = 0
        self._write(header)
        self.add(finished)

    def add(self, lines: dict[int, str]) -> None:
        """`lines` are keyed by their place in the order given."""
        self._waiting |= lines
        ready = []
        while self._next in self._waiting:
            ready.append(self._waiting.pop(self._next))
            self._next += 1
        self._write("".join(ready))

    def close(self) -> None:
        """After an interruption, write the finished rows that were still waiting."""
        self._write(_in_order(self._waiting))

    def _write(self, text: str) -> None:
        if text:
            tqdm.write(text, self._stream, end="")
            self._stream.flush()


class FileOutput:
    """Rows reach the file as they finish, so a kill loses none, and are put in order at the end."""

    def __init__(
        self, path: Path, header: str, finished: dict[int, str], *, in_order: bool
    ) -> None:
        self._path, self._header = path, header
        self._lines = None if in_order else dict(finished)

    def add(self, lines: dict[int, str]) -> None:
        if self._lines is not None:
            self._lines |= lines
        size = self._path.stat().st_size if self._path.exists() else 0
        try:
            with self._path.open("ab") as file:
                file.write(_encoded(("" if size else self._header) + "".join(lines.values())))
        except OSError as error:
            with suppress(OSError):
                os.truncate(self._path, size)  # leaves no half of a row
            raise OSError(error.errno, error.strerror, str(self._path)) from None

    def close(self) -> None:
        if self._lines is not None:
            write_atomically(self._path, _encoded(self._header + _in_order(self._lines)))


def open_output(
    stack: ExitStack,
    name: str | None,
    header: str,
    finished: dict[int, str],
    *,
    in_order: bool,
    append: bool,
) -> StreamOutput | FileOutput:
    """Start the output with the rows that an earlier run finished. `stack` closes it."""
    output: StreamOutput | FileOutput
    if name is None or name in ("-", "/dev/stdout"):
        output = StreamOutput(sys.stdout, header, finished)
    elif os.path.exists(name) and not os.path.isfile(name):
        stream = stack.enter_context(open(name, "w", encoding="utf-8", errors="surrogateescape"))  # noqa: SIM115
        output = StreamOutput(stream, header, finished)
    else:
        if append and os.path.exists(name):
            _prepare_to_append(Path(name), header)
        else:
            write_atomically(name, _encoded(header + _in_order(finished)))
        output = FileOutput(Path(name), header, finished, in_order=in_order)
    stack.callback(output.close)
    return output


def _prepare_to_append(path: Path, header: str) -> None:
    with path.open("rb+") as file:
        first = file.readline()
        if not first:
            return
        if not first.startswith(_encoded(header or '{"path"')):
            raise ValueError(f"{path} has other columns, so the feed's rows can't be added to it")
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":  # a kill cut the last row off
            file.write(b"\n")


def _in_order(lines: dict[int, str]) -> str:
    return "".join(lines[place] for place in sorted(lines))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
