"""The names of sorted folders and files."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath

from pathvalidate import sanitize_filename
from pathvalidate.handler import ReservedNameHandler

from fastta.io.images import SORTING_FOLDERS

LONGEST_NAME = 200  # bytes, which leaves room for a suffix within the usual 255
HIDING_OR_DROPPED = re.compile(r"^[. ]|[. ]$")


def safe_name(name: str) -> str:
    """One that Linux, macOS and Windows all accept and show."""
    visible = HIDING_OR_DROPPED.sub("_", _shortened(name))
    return sanitize_filename(
        visible, "_", reserved_name_handler=ReservedNameHandler.add_leading_underscore
    )


def folder_names(
    classes: Iterable[str], suitable: Callable[[str], str] = safe_name
) -> dict[str, str]:
    """For each class a `suitable` name of its own."""
    folders, taken = {}, set(SORTING_FOLDERS)
    # A name that needs no change keeps it, and the order of the list does not matter.
    for name in sorted(set(classes), key=lambda name: (suitable(name) != name, name)):
        numbered = (f"{suitable(name)} ({number})" for number in itertools.count(2))
        choices = itertools.chain([suitable(name)], numbered)
        folders[name] = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(folders[name].casefold())
    return folders


def file_names(name: str, key: str) -> Iterator[str]:
    """Its own name, then names marked by its content's `key`, which a second run finds at once."""
    yield name
    stem, suffix = f"{_shortened(PurePath(name).stem)}-{key[:8]}", PurePath(name).suffix
    yield stem + suffix
    for number in itertools.count(2):
        yield f"{stem}-{number}{suffix}"


def _shortened(name: str) -> str:
    return name.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")
