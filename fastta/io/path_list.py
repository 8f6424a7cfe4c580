"""Lists of paths, one on each line, as people and programs write them."""

import io
import json
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from fastta.io.spreadsheet import COMMENT, SAVE_AS_UTF8, UNDECODED, without_markers

STANDARD_INPUT = "-"
MAX_LINE_LETTERS = 1 << 16
FIRST_CELL = re.compile(r'(?:"([^"]+)"|([^,;\t]+\.\w+))[,;\t]')  # of a table with more columns


def listed_paths(name: str) -> Iterator[str]:
    """The path on each line of a file or of standard input, as soon as the line is complete."""
    where = "standard input" if name == STANDARD_INPUT else name
    refusal = f"{where} is not UTF-8 text with a path on each line"
    # Not sys.stdin itself: Python aborts at exit while another thread is reading that.
    source = sys.stdin.fileno() if name == STANDARD_INPUT else name
    with open(source, "rb", closefd=source == name) as file:
        lines = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]), "surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: lines.readline(MAX_LINE_LETTERS), ""), 1):
                if len(line) == MAX_LINE_LETTERS or "\0" in line:
                    raise ValueError(f"{refusal}, on line {number}: {SAVE_AS_UTF8}")
                path = _path_in(line.removesuffix("\n"))
                # A name need not be UTF-8, and a feed must outlast a file that is gone.
                if UNDECODED.search(path) and file.seekable() and not os.path.lexists(path):
                    raise ValueError(f"{refusal}, on line {number}: {SAVE_AS_UTF8}")
                if path:
                    yield path
        except UnicodeDecodeError:  # UTF-16 that is cut off
            raise ValueError(f"{refusal}: {SAVE_AS_UTF8}") from None


def _path_in(line: str) -> str:
    """The first reading that names a file, or else the likeliest. Empty if the line is no path."""
    if os.path.lexists(line):
        return line
    bare = line.replace("\ufeff", "").strip()
    likeliest = bare.strip('"')  # Windows' "Copy as path" adds quotes
    cell = bare.rstrip(",;\t").strip("\"'").replace('""', '"').strip()
    for reading in filter(None, (likeliest, cell, cell.replace("\\", "/"))):
        if path := _as_on_disk(os.path.expanduser(reading)):
            return path
    first = FIRST_CELL.match(bare)
    if first and (path := _as_on_disk(first[1] or first[2])) and os.path.isfile(path):
        return path
    is_path = cell and without_markers(bare) and not (COMMENT.match(bare) and "/" not in bare)
    return os.path.expanduser(likeliest) if is_path else ""


def _as_on_disk(path: str) -> str | None:
    """macOS writes an accent apart from its letter, and other systems tell the two forms apart."""
    if os.path.lexists(path):
        return path
    found = ""
    for part in Path(path).parts:
        spellings = (part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part))
        paths = (os.path.join(found, spelling) for spelling in spellings)
        if not (found := next(filter(os.path.lexists, paths), "")):
            break
    return found or None
