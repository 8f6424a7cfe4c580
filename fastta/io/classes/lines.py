"""Class lists in plain text: a comma list, or a class on each line with or without its id."""

import csv
import re

from fastta.core.options import MAX_CLASSES
from fastta.io.classes.class_list import (
    MAX_NAME_LETTERS,
    MAX_PROMPT_LETTERS,
    ClassList,
    check_count,
    check_length,
    class_key,
    identified,
    named,
    shown,
    warn,
)
from fastta.io.classes.ids import (
    ID_FIRST,
    ID_LAST,
    are_surely_ids,
    as_id,
    begin_with_ids,
    may_be_ids,
    without_id,
)
from fastta.io.classes.structured import LIST_KEYS
from fastta.io.classes.tables import ID_COLUMN, MARKDOWN_RULE, NAME_COLUMN, from_table
from fastta.io.spreadsheet import COMMENT, without_markers

SEPARATORS = ",;\t"
LINE_BREAKS = "\n\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # those of str.splitlines
COLUMN_BREAK = re.compile(r"[,;]\S|\t")
BULLET = re.compile(r"([-*•]|\d+[.):])\s+")
QUOTED_NAME = re.compile(r"\s*['\u2018\u201c](.+)['\u2019\u201d]\s*")
SPACED_HEADER = re.compile(f"({ID_COLUMN.pattern}) ({NAME_COLUMN.pattern})")
CODE = re.compile(
    rf"\w+ ?\{{$|<\?xml|.*</\w+>$|{MARKDOWN_RULE.pattern}|({'|'.join(LIST_KEYS)}) ?=", re.IGNORECASE
)
KEEP_NUMBERS = "if the numbers are part of the names, give the classes as a JSON list"


def filled_lines(text: str) -> list[str]:
    """The lines that hold something, without comments, fences or a spreadsheet's empty cells."""
    if _count(text, LINE_BREAKS) > 2 * MAX_CLASSES:
        raise ValueError(f"the list is past the limit of {2 * MAX_CLASSES:,} lines")
    lines = map(str.strip, without_markers(text).splitlines())
    return [
        line
        for line in lines
        if line.strip(',;\t "') or line == '"' or '"""' in line  # a name can be a quote
        if line[0] != "#" or not COMMENT.match(line)
    ]


def _count(text: str, letters: str) -> int:
    return sum(text.count(letter) for letter in letters if letter in text)  # `in` is far quicker


def without_bullets(lines: list[str]) -> list[str]:
    return [BULLET.sub("", x, count=1) for x in lines] if all(map(BULLET.match, lines)) else lines


def from_lines(text: str) -> ClassList:
    lines = filled_lines(text)
    check_count(len(lines))
    if len(lines) < 2:
        names = _unquoted(cells_of(lines[0])) if lines else []
        if len(names) == 2 and SPACED_HEADER.fullmatch(class_key(" ".join(names))):
            warn(f"{shown(lines[0])} is read as two classes, although it looks like a header")
        return named(names)
    check_length("the line", max(lines, key=len), MAX_PROMPT_LETTERS)
    if table := from_table(text):
        return table
    if code := next(filter(CODE.match, lines), None):
        raise ValueError(f"the line {shown(code)} is code or markup: list only the names")
    if _has_heading(lines):
        del lines[0]
    if with_ids := _from_lines_with_ids(lines):
        return with_ids
    lines = without_bullets(lines)
    names = _unquoted([_only_name(line) for line in lines])
    _warn_if_doubtful(text, lines, names[0])
    return named(names)


def _has_heading(lines: list[str]) -> bool:
    """Only a line that is unlike all the others is one: "no label" may well be a class."""
    if lines[0].endswith(":"):
        return all(map(BULLET.match, lines[1:]))
    return bool(SPACED_HEADER.fullmatch(class_key(lines[0]))) and all(
        map(ID_FIRST.match, lines[1:])
    )


def _from_lines_with_ids(lines: list[str]) -> ClassList | None:
    check_length("the class name", max(lines, key=len), 2 * MAX_NAME_LETTERS)
    bare = [line.rstrip(SEPARATORS + " ") for line in lines]
    parted = _parted(bare, ID_FIRST) or _parted(bare, ID_LAST)
    if parted is None:
        return None
    ids, names = parted
    if begin_with_ids(names):  # as in "1 001.Albatross"
        names = list(map(without_id, names))
    return identified(list(zip(ids, _unquoted(list(map(_only_name, names))), strict=True)))


def _parted(lines: list[str], pattern: re.Pattern[str]) -> tuple[list[str], list[str]] | None:
    """The ids and the names, if every line has both. Says what it chose where it can't be sure."""
    found = [match for line in lines if line and (match := pattern.fullmatch(line))]
    typed, names = [match["id"] for match in found], [match["name"] for match in found]
    ids = [str(as_id(id_)) for id_ in typed]
    is_firm, are_unique = all(match["firm"] for match in found), len(set(ids)) == len(ids)
    if len(found) < 2 or (is_firm and not are_unique):
        return None
    # In "1 euro, 2 euro" only the numbers tell the classes apart. ImageNet repeats a few names.
    if not is_firm and len(set(map(class_key, names))) < 0.9 * len(names) and typed[0].isdigit():
        return None
    if len(found) < len(lines):
        if 2 * len(found) > len(lines) and may_be_ids(typed):
            odd = next(line for line in lines if not pattern.fullmatch(line))
            warn(f"{shown(odd)} has no id, so the number in {shown(found[0][0])} is read as text")
        return None
    if is_firm or (are_unique and may_be_ids(typed)):
        if is_firm:  # "Apollo, 11" may be one name
            is_sure = pattern is ID_FIRST or may_be_ids(typed)
        else:
            is_sure = are_surely_ids(typed) or begin_with_ids(names)
        if not is_sure:
            parts = f"an id and the class {shown(names[0])}"
            warn(f"{shown(lines[0])} is read as {parts}: {KEEP_NUMBERS}")
        return ids, names
    if pattern is ID_FIRST:
        advice = "if the numbers are ids, put a tab or a colon after each"
        warn(f"each line is read as one class, such as {shown(lines[0])}: {advice}")
    return None


def _warn_if_doubtful(text: str, lines: list[str], first: str) -> None:
    head = text[:4000].partition(lines[0])[2]
    stands_apart = re.match(r'\s*?\n[ ,;\t"]*\n', head) and len(lines) > 2 and " " in first
    if NAME_COLUMN.fullmatch(class_key(first)) or first.endswith(":") or stands_apart:
        warn(f"{shown(first)} is read as a class: if it is a header or a title, delete it")
    elif all(re.search("[,;:] ", line) and line[0] != '"' for line in lines):
        warn(f"each line is read as one class, such as {shown(first)}")


def _unquoted(names: list[str]) -> list[str]:
    """Without the quotes of a list that was pasted from Python, or from a word processor."""
    check_count(len(names))
    if all(map(QUOTED_NAME.fullmatch, names)):
        return [name.strip()[1:-1] for name in names]
    return names


def cells_of(line: str) -> list[str]:
    if _count(line, SEPARATORS + '"') > 4 * MAX_CLASSES:
        raise ValueError(f"the list is past the limit of {MAX_CLASSES:,} classes")
    unquoted = "".join(line.split('"')[::2])
    separator = next((mark for mark in SEPARATORS if mark in unquoted), ",")
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # which a single line gets only for a huge cell
        raise ValueError(f"a name is past the limit of {MAX_NAME_LETTERS:,} letters") from None
    return list(filter(str.strip, cells))


def _only_name(line: str) -> str:
    """A comma and a space belong to the name, as in "crane, the bird". A bare one parts columns."""
    name = line.rstrip(SEPARATORS)
    is_wrapped_list = line[-1] in ",;" and line[-1] in name
    if not (name.startswith('"') or is_wrapped_list or COLUMN_BREAK.search(name)):
        return name
    cells = cells_of(name)
    if len(cells) != 1 or (name.startswith('"') and name.count('"') % 2):
        advice = "put each on a line, quote it, or head the column of names with `name`"
        raise ValueError(f"the line {shown(line)} is not one name: {advice}")
    return cells[0]
