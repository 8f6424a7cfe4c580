"""A labels file as a table: its columns by name, and edits that leave all else as it was typed."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Mapping

from fastta.io.images import EXTENSIONS
from fastta.io.spreadsheet import Row, as_text, rows_in, separator_of

# Each column, under the headings that it goes by, best first. Case, spaces and _ don't count.
HEADINGS = {
    "path": "path filepath imagepath file filename image imagename photo picture img name",
    "label": "label class classname category labels tag",
    "labelled_by": "labelledby labeledby",
    "correction": "correction",
    "class_change": "classchange",
    "photo_hash": "photohash",
    "guess": "guess",
    "confidence": "confidence",
    "similarity": "similarity",
    "top1": "top1",
}
NEW_HEADER = "path,label,labelled_by,photo_hash\n"
# An empty column's heading names the version: unlike a row, it outlasts any edit of the answers.
VERSION_HEADING = "fastta_save_"
TITLE_ROWS = 20  # at most, above the header

Cells = Mapping[str, str]


class Sheet:
    """Without a header, the first two columns are the path and the label, in either order."""

    def __init__(self, text: str, lines_as_read: Mapping[int, int] | None = None) -> None:
        self._lines_as_read = lines_as_read or {}
        self.text = text if text.strip() else NEW_HEADER
        self._separator = separator_of(self.text, _is_header)
        rows = list(rows_in(self.text, self._separator))
        self._header = next(filter(_is_header, rows[:TITLE_ROWS]), None)
        self._columns = _columns(self._header) if self._header else _unnamed_columns(rows)
        self._width = max((len(row.cells) for row in rows), default=2)
        body = [row for row in rows if row.line >= (self._header or row).line]
        self._headers = {row.line: row for row in body if self._repeats_header(row)}
        self.rows = [row for row in body if row.line not in self._headers]
        if not self._header and rows and self._width < 2:
            raise ValueError(f"line {rows[0].line}: a row needs a path and a label")
        # As `label` and `classify` write them, with the model's labels in the column `label`.
        self.holds_results = {"confidence", "similarity"} <= self._columns.keys()

    @property
    def version(self) -> str:
        """The one that fastta last wrote into the heading, or nothing."""
        heading = self.cell(self._header, "version") if self._header else ""
        return _heading(heading).removeprefix(_heading(VERSION_HEADING))

    @property
    def is_about_photos(self) -> bool:
        """Any text with a comma in each line reads as a sheet too."""
        paths = (self.cell(row, "path") for row in self.rows)
        return not self.rows or self.has("labelled_by") or any(map(_names_an_image, paths))

    def line_of(self, row: Row) -> int:
        """Where the row was before any edits, for messages about the file on the disk."""
        return self._lines_as_read.get(row.line, row.line)

    def has(self, column: str) -> bool:
        return column in self._columns

    def cell(self, row: Row, column: str) -> str:
        place = self._columns.get(column, self._width)
        return row.cells[place] if place < len(row.cells) else ""

    def holds_only(self, row: Row, columns: Iterable[str]) -> bool:
        places = {self._columns.get(column) for column in columns}
        return all(place in places for place, cell in enumerate(row.cells) if cell.strip())

    def edited(
        self, changes: Mapping[int, Cells | None], added: Iterable[Cells] = (), version: str = ""
    ) -> "Sheet":
        """With new cells in the rows at these lines, or None to delete one, and with new rows."""
        added = list(added)
        wanted = [c for cells in (*changes.values(), *added) if cells for c in cells if cells[c]]
        versioned = {"version": VERSION_HEADING + version} if version else {}
        new = [c for c in dict.fromkeys([*wanted, *versioned]) if c not in self._columns]
        columns = self._columns | {column: self._width + at for at, column in enumerate(new)}
        lines = [f"{line}\n" for line in self.text.removesuffix("\n").split("\n")]

        def written(old: list[str], cells: Cells) -> str:
            filled = old + [""] * (self._width + len(new) - len(old))
            for column in cells.keys() & columns.keys():
                filled[columns[column]] = _guarded(cells[column])
            text = io.StringIO()
            csv.writer(text, delimiter=self._separator).writerow(filled)
            return text.getvalue().removesuffix("\r\n") + "\n"

        def replace(row: Row, text: str) -> None:
            count = 1 + sum(cell.count("\n") for cell in row.cells)
            lines[row.line - 1 : row.line - 1 + count] = [text] + [""] * (count - 1)

        for row in self.rows:
            if new or row.line in changes:
                cells = changes.get(row.line, {})
                replace(row, "" if cells is None else written(row.cells, cells))
        lines += [written([], cells) for cells in added]
        for header in self._headers.values() if new or version else ():
            replace(header, written(header.cells, {c: c for c in new} | versioned))
        as_read = [self._lines_as_read.get(line, line) for line in range(1, len(lines) + 1)]
        if not self._header:
            first = self.rows[0].line - 1 if self.rows else len(lines) - len(added)
            lines.insert(first, written([], {c: c for c in columns} | versioned))
            as_read.insert(first, 0)
        starts = itertools.accumulate((text.count("\n") for text in lines), initial=1)
        return Sheet("".join(lines), dict(zip(starts, as_read, strict=False)))

    def _repeats_header(self, row: Row) -> bool:
        """Files that were joined have several."""
        if "." in self.cell(row, "path") or not _is_header(row):  # the first is the quick test
            return False
        if self._header is None or _columns(row) != self._columns:
            raise ValueError(f"line {row.line} starts another table: give each a file of its own")
        return True


def unguarded(cell: str) -> str:
    """Without the apostrophe that keeps a name from being a formula."""
    return cell[1:] if _guarded(cell[1:]) == cell else cell


def _guarded(name: str) -> str:
    bare = name.lstrip("'")  # a name's own apostrophes must not pass for the guard
    return name if as_text(bare) == bare else f"'{name}"


def _is_header(row: Row) -> bool:
    headings = set(map(_heading, row.cells))
    has = {column for column, known in HEADINGS.items() if headings & set(known.split())}
    return "path" in has and bool(has & {"label", "correction"})


def _columns(header: Row) -> dict[str, int]:
    headings = [_heading(cell) for cell in header.cells]
    columns = {}
    for column, known in HEADINGS.items():
        if heading := next((name for name in known.split() if name in headings), None):
            if headings.count(heading) > 1:
                raise ValueError(f"line {header.line}: two columns are named {heading!r}")
            columns[column] = headings.index(heading)
    for place, heading in enumerate(headings):
        if heading.startswith(_heading(VERSION_HEADING)):
            columns["version"] = place
    return columns


def _unnamed_columns(rows: list[Row]) -> dict[str, int]:
    def images_in(place: int) -> int:
        cells = (row.cells[place] for row in rows[:TITLE_ROWS] if place < len(row.cells))
        return sum(map(_names_an_image, cells))

    path = max((0, 1), key=images_in)
    return {"path": path, "label": 1 - path}


def _names_an_image(cell: str) -> bool:
    return os.path.splitext(cell.strip())[1].lower() in EXTENSIONS


def _heading(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell).lower()
