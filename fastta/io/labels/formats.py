"""A table's rows from CSV, a workbook or JSON, whatever the file is called."""

import io
import json
import os
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from fastta.io.classes.class_list import shown
from fastta.io.classes.ids import as_id
from fastta.io.labels.raw_names import table_text
from fastta.io.labels.sheet import TITLE_ROWS, Sheet, is_header, names_an_image
from fastta.io.spreadsheet import (
    MAX_TEXT_BYTES,
    Row,
    naming,
    plain_text,
    read_bytes,
    rows_in,
    separator_of,
    without_markers,
)
from fastta.io.tag_rows import tag_columns

MAX_CELLS = 1 << 24  # empty ones too, which may take no room in the file
LEAST_WIDTH = 16  # that a workbook's row counts for, so that empty rows end too
MAX_CELL_LETTERS = 100_000  # no path or label is so long, and another column may be cut
JSON_START = re.compile(r'\s*(//.*\n\s*)?[\[{]\s*["{\[\]}/]')
FILLED = re.compile(r"\S")


class Grid(NamedTuple):
    rows: list[Row]
    text: str | None = None  # only of CSV, which is all that fastta writes
    separator: str = ","


def read_grid(path: str | os.PathLike[str]) -> Grid:
    content = read_bytes(path)
    text = None if content.startswith(b"PK\x03\x04") else table_text(content, path)
    with naming(path):
        if text is None:
            return Grid(_workbook_rows(content))
        if JSON_START.match(without_markers(text)):
            return Grid(_json_rows(without_markers(text)))
        separator = separator_of(text, is_header)
        rows = list(rows_in(text, separator))
        cells = len(rows) * max((len(row.cells) for row in rows), default=0)
        _check_size(cells - len(text))  # those that short rows leave out
        return Grid(rows, text, separator)


def read_sheet(path: str | os.PathLike[str]) -> Sheet:
    grid = read_grid(path)
    with naming(path):
        return Sheet(*grid)


def _workbook_rows(content: bytes) -> list[Row]:
    try:
        _check_archive(zipfile.ZipFile(io.BytesIO(content)))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about what saving would lose
            return list(_rows_of(_worksheet_in(content)))
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise ValueError(f"it can't be read as an .xlsx workbook: {error}") from None


def _check_archive(archive: zipfile.ZipFile) -> None:
    parts = archive.infolist()
    if sum(part.file_size for part in parts) > MAX_TEXT_BYTES:
        raise ValueError(f"it unpacks past the limit of {MAX_TEXT_BYTES >> 20} MiB")
    # Those sizes may be false, and only Excel's own compression is unpacked in small steps.
    if any(part.compress_type > zipfile.ZIP_DEFLATED for part in parts) or archive.testzip():
        raise ValueError("its archive is damaged")


def _worksheet_in(content: bytes) -> Any:
    """The one that names photos. A cover or notes may come before it."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    first, *others = list(filter(_names_photos, sheets)) or sheets[:1]
    if others:
        warnings.warn(
            f"only the sheet {first.title!r} is read, not {others[0].title!r}", stacklevel=1
        )
    return first


def _names_photos(sheet: Any) -> bool:
    top = sheet.iter_rows(max_row=TITLE_ROWS, max_col=LEAST_WIDTH, values_only=True)
    rows = [Row(0, list(map(str, values))) for values in top]
    return any(is_header(row) or any(map(names_an_image, row.cells)) for row in rows)


def _rows_of(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # the size that it claims is often wrong
    width, letters = LEAST_WIDTH, 0
    for line, values in enumerate(sheet.values, 1):
        width = max(width, len(values))
        if values.count(None) < len(values):
            cells = ["" if value is None else plain_text(_cell(str(value))) for value in values]
            letters += sum(map(len, cells))
            yield Row(line, cells)
        _check_size(line * width, letters)


def _json_rows(text: str) -> list[Row]:
    """Of one value or of JSON Lines. The header is line 0, so that each entry has its number."""
    records: list[dict[str, Any]] = []
    decoder, end = json.JSONDecoder(), 0
    try:
        while start := FILLED.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            records += _records_in(value)
        keys = list(dict.fromkeys(key for record in records for key in record))
        _check_size(len(records) * len(keys))
        table = [keys, *([_cell(record.get(key)) for key in keys] for record in records)]
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON: {error}") from None
    return [Row(line, cells) for line, cells in enumerate(table) if cells]


def _records_in(value: Any) -> list[dict[str, Any]]:
    match value:
        case list():
            return [record for item in value for record in _records_in(item)]
        case {"data": dict(data), "annotations": list(annotations)}:  # Label Studio
            image = data.get("image", next(iter(data.values()), None))
            return [{"image": image} | _choices_in(each) for each in annotations or [None]]
        case {"labels": dict(labels)}:  # FiftyOne
            names = value["classes"] if isinstance(value.get("classes"), list) else []
            classes = {str(number): name for number, name in enumerate(names)}
            return [{"image": key, "labels": _named(labels[key], classes)} for key in labels]
        case {"probabilities": dict(by_tag)}:  # `fastta tag`
            columns = dict(zip(tag_columns([*by_tag]), by_tag.values(), strict=True))
            return [{key: value[key] for key in value if key != "probabilities"} | columns]
        case dict():
            return _records_in({"labels": value}) if any(map(names_an_image, value)) else [value]
    raise ValueError(f"it needs an object for each photo, but has {shown(value)}")


def _choices_in(annotation: Any) -> dict[str, Any]:
    """As Label Studio's CSV has them: a column for each question."""
    columns = {}
    results = annotation.get("result") if isinstance(annotation, dict) else None
    for result in (
        results if isinstance(results, list) and not annotation.get("was_cancelled") else ()
    ):
        match result:
            case {"value": {"choices": choices}}:
                columns[str(result.get("from_name", "choice"))] = choices
    return columns


def _named(label: Any, classes: dict[str, Any]) -> Any:
    """A number counts in the file's own list of classes, if it has one."""
    match label:
        case list():
            return [_named(item, classes) for item in label]
        case {"label": inner}:  # beside its confidence
            return _named(inner, classes)
    number = as_id(label) if classes else None
    if number is None or (isinstance(label, str) and label in classes.values()):
        return label
    if number not in classes:
        raise ValueError(f"the label {number} is not in its list of {len(classes)} classes")
    return classes[number]


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    return text[:MAX_CELL_LETTERS]


def _check_size(cells: int, letters: int = 0) -> None:
    if cells > MAX_CELLS or letters > MAX_TEXT_BYTES:
        limits = f"{MAX_CELLS:,} cells or {MAX_TEXT_BYTES >> 20} MiB of text"
        raise ValueError(f"its table is past the limit of {limits}")
