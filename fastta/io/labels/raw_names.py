"""Tables that are UTF-8 but for the names of files, which fastta's rows give byte for byte."""

import os
from contextlib import suppress

from fastta.io.labels.sheet import is_header, names_an_image
from fastta.io.labels.stamps import Stamp
from fastta.io.spreadsheet import UNDECODED, decoded, legible, plain_text, rows_in, separator_of


def table_text(content: bytes, path: str | os.PathLike[str]) -> str:
    """As `decoded`, with such names spelled as a labels file has them."""
    try:
        return decoded(content, path)
    except ValueError:
        text = plain_text(content.decode(errors="surrogateescape"))
        with suppress(ValueError):
            if "\0" not in text and _only_names_are_raw(text, os.path.dirname(path)):
                return legible(text)
        raise


def _only_names_are_raw(text: str, folder: str) -> bool:
    """A file or a stamp must vouch for each name, or the table may be in an older code page."""
    raw, names = set(), set()
    for row in rows_in(text, separator_of(text, is_header)):
        for cell in filter(UNDECODED.search, row.cells):
            raw.add(cell)
            exists = os.path.lexists(cell) or os.path.lexists(os.path.join(folder, cell))
            is_stamped = any(Stamp.read(other).has_path(cell) for other in row.cells)
            if is_stamped or (exists and names_an_image(cell)):
                names.add(cell)
    return bool(raw) and raw == names
