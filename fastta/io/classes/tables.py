"""Class lists in tables whose header says which column holds the names."""

import itertools
import re

from fastta.io.classes.class_list import ClassList, class_key, identified, named, shown, warn
from fastta.io.classes.ids import as_id
from fastta.io.spreadsheet import Row, rows_in, without_markers

NAME_COLUMN = re.compile(
    r"(class|label|category|display)? ?names?|class(es)?|labels?|categor(y|ies)"
)
ID_COLUMN = re.compile(
    r"((class|label|category) ?)?(id|index|idx|number)|no\.?|#|mid|wnid|synset( id)?"
)
MARKDOWN_RULE = re.compile(r"^\|[:| ]*-[-:| ]*$", re.MULTILINE)
TITLE_ROWS = 5  # how far down the header is looked for


def from_table(text: str) -> ClassList | None:
    """None unless there is a header of several columns, one of which is called a name."""
    separator = None
    if without_markers(text[:1000]).lstrip().startswith("|") and MARKDOWN_RULE.search(text[:1000]):
        text, separator = MARKDOWN_RULE.sub("", text, count=1), "|"
    rows = rows_in(text, separator)
    try:
        header = next((r for r in itertools.islice(rows, TITLE_ROWS) if _is_header(r, text)), None)
    except ValueError:  # a plain list need not be valid CSV
        return None
    body = list(rows) if header else []
    if header is None or not any(len(row.cells) > 1 for row in body):
        return None
    return _from_columns([class_key(cell) for cell in header.cells], body)


def _is_header(row: Row, text: str) -> bool:
    """Neither "3,label" nor "label, a sticker" is one."""
    titles = [class_key(cell) for cell in row.cells]
    if len(titles) < 2 or any(map(as_id, titles)) or not any(map(NAME_COLUMN.fullmatch, titles)):
        return False
    if not titles[0] or any(map(ID_COLUMN.fullmatch, titles)):  # pandas has an untitled index
        return True
    is_phrase = re.search("[,;] +[^ ]+ [^ ]", text.split("\n", row.line)[row.line - 1])
    return sum(map(bool, titles)) > 1 and not is_phrase


def _from_columns(titles: list[str], rows: list[Row]) -> ClassList:
    def column(index: int) -> list[str]:
        return [row.cells[index].strip() if index < len(row.cells) else "" for row in rows]

    def holds_ids(index: int) -> bool:
        return all(as_id(cell) for cell in column(index))

    # Of "label,name" or "LabelName,DisplayName", one column holds ids.
    candidates = [index for index, title in enumerate(titles) if NAME_COLUMN.fullmatch(title)][:8]
    chosen = max(candidates, key=lambda i: (not holds_ids(i), "name" in titles[i], -i))
    names = column(chosen)
    for row, name in zip(rows, names, strict=True):
        if not name or any(map(str.strip, row.cells[len(titles) :])):
            fault = "more cells than the header" if name else f"no {shown(titles[chosen])}"
            raise ValueError(f"line {row.line} has {fault}")
    id_titles = [i for i, t in enumerate(titles) if not t or ID_COLUMN.fullmatch(t)][:8]
    ids = next((i for i in id_titles + candidates if i != chosen and holds_ids(i)), None)
    if others := [t for i, t in enumerate(titles) if t and i not in (chosen, ids)]:
        warn(f"the classes are read from the column {shown(titles[chosen])}, not {shown(others)}")
    if class_key(names[-1]) == "total":
        warn(f"{shown(names[-1])} is read as a class: if it is a sum, delete it")
    if ids is None:
        return named(names)
    return identified([(str(as_id(id_)), n) for id_, n in zip(column(ids), names, strict=True)])
