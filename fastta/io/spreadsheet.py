"""Text files and tables as people and spreadsheets save them, and text that stays text in them."""

import csv
import io
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

MAX_TEXT_BYTES = 256 << 20
SAVE_AS_UTF8 = (
    "save it as UTF-8 (in Notepad choose that encoding under Save as, in Excel the type "
    "CSV UTF-8, in PowerShell -Encoding utf8)"
)
SEPARATORS = "\t;,"  # a tie goes to the first, which is the least likely to be part of a cell
SEPARATOR_LINE = re.compile(r'\s*"?sep=([\t;,|: ])"?[\t;, ]*$', re.IGNORECASE | re.MULTILINE)
QUOTED_CELL = re.compile(r'(?<![^\s;,])("[^"]*")+')
FENCE = re.compile(r"^[ \t]*(```|~~~)[\w`~+-]*[ \t]*$", re.MULTILINE)
COMMENT = re.compile(r"#+(\s|$)")
UNDECODED = re.compile("[\udc80-\udcff]")  # bytes that are not UTF-8, as a file's name may have
SAMPLE_LINES, SAMPLE_LETTERS = 100, 1 << 16
FORMULA_STARTS = ("=", "+", "-", "@")


class Row(NamedTuple):
    line: int  # where it begins in the file, counted from 1
    cells: list[str]

    def cell(self, place: int) -> str:
        return self.cells[place] if place < len(self.cells) else ""


def read_text(path: str | os.PathLike[str], limit: int = MAX_TEXT_BYTES) -> str:
    """The Unicode text of a file of at most `limit` bytes, with plain line ends and no BOM."""
    return decoded(read_bytes(path, limit), path)


def read_bytes(path: str | os.PathLike[str], limit: int = MAX_TEXT_BYTES) -> bytes:
    with open(path, "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"{path} is past the limit of {limit >> 20} MiB")
    return content


def decoded(content: bytes, path: str | os.PathLike[str]) -> str:
    """An older code page is refused: a short file does not tell which one it is."""
    try:
        text = content.decode(json.detect_encoding(content))  # UTF-8, -16 or -32
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path} is not UTF-8 text, on line {line}: {SAVE_AS_UTF8}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"{path} is not UTF-8 text, with a NUL on line {line}: {SAVE_AS_UTF8}")
    return plain_text(text)


def plain_text(text: str) -> str:
    """With one kind of line end, and without the byte order marks that joined files hold."""
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def legible(text: str) -> str:
    """With each byte that is not UTF-8 spelled as in %E9."""
    return UNDECODED.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)


def rows_in(text: str, separator: str | None = None) -> Iterator[Row]:
    """The rows of plain CSV text, without empty ones, `# comments`, fences or a `sep=` line.

    Rows can differ in length. A cell loses the spaces before it, and keeps those after it.
    """
    separator = separator or separator_of(text)
    lines = io.StringIO(without_markers(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            filled = [cell for cell in cells if cell.strip()]
            if filled and not (len(filled) == 1 and COMMENT.match(cells[0])):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} can't be read, so check its quotes: {error}") from None


def separator_of(text: str, is_header: Callable[[Row], bool] | None = None) -> str:
    """The one that a `sep=` line names, that parts a header, or that parts the most lines alike.

    A header is surer than a count, since names can hold any number of separators.
    """
    sample = FENCE.sub("", text[:SAMPLE_LETTERS])
    if named := SEPARATOR_LINE.match(sample):
        return named[1]
    if is_header:
        lines = sample.replace('"', "").split("\n")[:SAMPLE_LINES]
        for (number, line), separator in itertools.product(enumerate(lines, 1), SEPARATORS):
            if is_header(Row(number, line.split(separator))):
                return separator
    lines = QUOTED_CELL.sub("", sample).split("\n")[:SAMPLE_LINES]

    def lines_parted_alike(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    best = max(SEPARATORS, key=lines_parted_alike)
    return best if lines_parted_alike(best) else ","


def without_markers(text: str) -> str:
    """With Markdown's code fences and Excel's `sep=` line left blank."""
    if "`" in text or "~" in text:
        text = FENCE.sub("", text)
    named = SEPARATOR_LINE.match(text, endpos=SAMPLE_LETTERS)
    return "\n" * named[0].count("\n") + text[named.end() :] if named else text


@contextmanager
def naming(place: str | os.PathLike[str]) -> Iterator[None]:
    """Say in which file, or where in it, a fault was found."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def as_text(cell: str) -> str:
    """`cell`, behind an apostrophe if a spreadsheet might compute it."""
    return f"'{cell}" if _may_be_formula(cell) else cell


def path_as_text(path: str) -> str:
    """As `as_text`, in a way that still names the same file."""
    return f"./{path}" if _may_be_formula(path) else path


def _may_be_formula(cell: str) -> bool:
    return cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(FORMULA_STARTS)
