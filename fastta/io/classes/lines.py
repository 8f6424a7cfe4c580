"""Class lists in plain text: a comma list, or a class on each line with or without its id."""

import csv
import re

from fastta.io.classes.class_list import (
    MAX_NAME_LETTERS,
    MAX_PROMPT_LETTERS,
    ClassList,
    check_count,
    check_length,
    class_key,
    identified,
    listed,
    shown,
    warn,
)
from fastta.io.classes.ids import (
    ID_FIRST,
    ID_LAST,
    are_surely_ids,
    begin_with_ids,
    may_be_ids,
    without_id,
)
from fastta.io.classes.structured import LIST_KEYS
from fastta.io.classes.tables import ID_TITLE, NAME_TITLE, from_table
from fastta.io.spreadsheet import COMMENT, SEPARATORS, separator_of, without_markers

LINE_BREAKS = "\n\v\f\x1c\x1d\x1e\x85\u2028\u2029"  # those of str.splitlines
# A comma and a space belong to a name, as in "crane, the bird". A bare one parts columns.
COLUMN_BREAK = re.compile(r'^"|[,;]\S|\t')
BULLET = re.compile(r"([-*•]|\d+[.):])\s+")
QUOTED_NAME = re.compile(r"\s*['\u2018\u201c](.+)['\u2019\u201d]\s*")
HEADER = re.compile(f"({ID_TITLE.pattern}) ({NAME_TITLE.pattern})|.*:")
CODE = re.compile(
    rf"\w+ ?\{{$|<\?xml|.*</\w+>$|\|[:| ]*--|({'|'.join(LIST_KEYS)}) ?=", re.IGNORECASE
)


def from_lines(text: str) -> ClassList:
    lines = filled_lines(text)
    check_count(len(lines))
    if len(lines) < 2:
        names = _unquoted(_split("".join(lines)))
        if len(names) == 2 and HEADER.fullmatch(class_key(" ".join(names))):
            warn(f"{shown(lines[0])} is read as two classes, although it looks like a header")
        return listed(names)
    check_length("the line", max(lines, key=len), MAX_PROMPT_LETTERS)
    if table := from_table(text):
        return table
    if code := next(filter(CODE.match, lines), None):
        raise ValueError(f"the line {shown(code)} is code or markup: list only the names")
    check_length("the class name", max(lines, key=len), 2 * MAX_NAME_LETTERS)
    # Only a line that is unlike all the others is a heading: "label" may well be a class.
    is_marked = all(BULLET.match(line) or ID_FIRST.match(line) for line in lines[1:])
    if is_marked and HEADER.fullmatch(class_key(lines[0])):
        del lines[0]
    if with_ids := _with_ids(lines, ID_FIRST) or _with_ids(lines, ID_LAST):
        return with_ids
    lines = without_bullets(lines)
    names = _names(lines)
    stands_apart = re.match(r'\s*?\n[ ,;\t"]*\n', text[:4000].partition(lines[0])[2])
    is_title = names[0].endswith(":") or (stands_apart and " " in names[0] and len(names) > 2)
    if is_title or NAME_TITLE.fullmatch(class_key(names[0])):
        warn(f"{shown(names[0])} is read as a class: if it is a header or a title, delete it")
    elif all(re.search("[,;:] ", line) and line[0] != '"' for line in lines):
        warn(f"each line is read as one class, such as {shown(names[0])}")
    return listed(names)


def filled_lines(text: str) -> list[str]:
    """The lines that hold something, without comments, fences or a spreadsheet's empty cells."""
    check_count(sum(map(text.count, LINE_BREAKS)) // 2)  # before they take gigabytes
    lines = map(str.strip, without_markers(text).splitlines())
    return [
        line
        for line in lines
        if line.strip(',;\t "') or line == '"' or '"""' in line  # a name can be a quote
        if not COMMENT.match(line)
    ]


def without_bullets(lines: list[str]) -> list[str]:
    return [BULLET.sub("", x, count=1) for x in lines] if all(map(BULLET.match, lines)) else lines


def cells_of(line: str) -> list[str]:
    """The filled cells of one line among several."""
    bare = line.rstrip(SEPARATORS)
    return _split(bare) if COLUMN_BREAK.search(bare) else [bare]


def _split(line: str) -> list[str]:
    check_count(sum(map(line.count, SEPARATORS + '"')) // 4)
    try:
        cells = next(csv.reader([line], delimiter=separator_of(line), skipinitialspace=True))
    except csv.Error:  # which a single line gets only for a huge cell
        raise ValueError(f"a name is past the limit of {MAX_NAME_LETTERS:,} letters") from None
    return list(filter(str.strip, cells))


def _with_ids(lines: list[str], pattern: re.Pattern[str]) -> ClassList | None:
    """If every line has an id and a name. Says what it chose where it can't be sure."""
    found = [m for line in lines if (m := pattern.fullmatch(line.rstrip(SEPARATORS + " ")))]
    ids, names = [match["id"] for match in found], [match["name"] for match in found]
    is_firm, are_unique = all(match["firm"] for match in found), len(set(ids)) == len(ids)
    if 2 * len(found) <= max(len(lines), 2) or (is_firm and not are_unique):
        return None
    # In "1 euro, 2 euro" only the numbers tell the classes apart. ImageNet repeats a few names.
    if not is_firm and len(set(map(class_key, names))) < 0.9 * len(names) and ids[0].isdigit():
        return None
    if len(found) < len(lines) or not (is_firm or (are_unique and may_be_ids(ids))):
        if pattern is ID_FIRST or may_be_ids(ids):
            advice = "if it is an id, give every line one, with a tab or a colon beside it"
            warn(f"the number in {shown(found[0][0])} is read as part of the name: {advice}")
        return None
    if begin_with_ids(names):  # as in "1 001.Albatross"
        names = list(map(without_id, names))
    elif not (are_surely_ids(ids) or (is_firm and (pattern is ID_FIRST or may_be_ids(ids)))):
        advice = "if the numbers are part of the names, give the classes as a JSON list"
        warn(f"{shown(lines[0])} is read as an id and the class {shown(names[0])}: {advice}")
    return identified(ids, _names(names))


def _names(lines: list[str]) -> list[str]:
    names = []
    for line in lines:
        cells = cells_of(line)
        is_wrapped_list = line[-1] in ",;" and line[0] != '"' and line[-1] in "".join(cells)
        if len(cells) != 1 or is_wrapped_list or (line[0] == '"' and line.count('"') % 2):
            advice = "put each on a line, quote it, or head the column of names with `name`"
            raise ValueError(f"the line {shown(line)} is not one name: {advice}")
        names += cells
    return _unquoted(names)


def _unquoted(names: list[str]) -> list[str]:
    """Without the quotes of a list that was pasted from Python, or from a word processor."""
    check_count(len(names))
    if all(map(QUOTED_NAME.fullmatch, names)):
        return [name.strip()[1:-1] for name in names]
    return names
