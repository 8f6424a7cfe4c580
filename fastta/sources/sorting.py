"""Puts images into a folder for each class. Nothing is ever overwritten, moved or deleted."""

import filecmp
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fastta.sources.images import NO_CLASS_FOLDER
from fastta.sources.store import image_key

NOT_IN_A_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$')
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.I)
LONGEST_NAME = 200  # bytes, which leaves room for a suffix within the usual 255


class Sorter:
    """Makes hard links where the file system allows, and otherwise, or with `copy`, copies."""

    def __init__(self, root: str | os.PathLike[str], classes: Sequence[str], *, copy: bool) -> None:
        self._root = Path(root)
        self._root.mkdir(parents=True, exist_ok=True)
        self._folders = folder_names(classes)
        self._copy = copy

    def place(self, image: str | os.PathLike[str], label: str | None) -> Path:
        """Put `image` in the folder of `label`, unless the same bytes are there by that name."""
        folder = self._root / (NO_CLASS_FOLDER if label is None else self._folders[label])
        if self._root.resolve() not in folder.resolve().parents:
            raise ValueError(f"{folder} is a link that leads outside {self._root}")
        folder.mkdir(exist_ok=True)
        names = _file_names(Path(image))
        while True:
            target = folder / next(names)
            if os.path.lexists(target):
                if target.is_file() and _same_content(image, target):
                    return target
            else:
                with suppress(FileExistsError):  # another program took the name just now
                    self._create(Path(image).resolve(), target)
                    return target

    def _create(self, source: Path, target: Path) -> None:
        if not self._copy:
            with suppress(OSError):  # another drive, or a file system without links
                os.link(source, target)
                return
        draft = target.with_name(f".fastta-{uuid.uuid4().hex}.tmp")
        try:
            shutil.copyfile(source, draft)
            with suppress(OSError):  # some network drives keep no times
                times = source.stat()
                os.utime(draft, ns=(times.st_atime_ns, times.st_mtime_ns))
            target.touch(exist_ok=False)  # claims the name, which a rename would not check
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def folder_names(classes: Sequence[str]) -> dict[str, str]:
    """For each class a folder's name of its own, which Linux, macOS and Windows all accept."""
    folders, taken = {}, {NO_CLASS_FOLDER}
    # A name that needs no change keeps it, and the order of the list does not matter.
    for name in sorted(set(classes), key=lambda name: (_safe(name) != name, name)):
        numbered = (f"{_safe(name)} ({number})" for number in itertools.count(2))
        choices = itertools.chain([_safe(name)], numbered)
        folders[name] = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(folders[name].casefold())
    return folders


def _safe(name: str) -> str:
    safe = NOT_IN_A_NAME.sub("_", _shortened(name))
    return f"_{safe}" if WINDOWS_DEVICE.match(safe) else safe


def _shortened(name: str) -> str:
    return name.encode(errors="replace")[:LONGEST_NAME].decode(errors="ignore")


def _file_names(image: Path) -> Iterator[str]:
    """Its own name, then names marked by its content, which a second run finds at once."""
    yield image.name
    stem = f"{_shortened(image.stem)}-{image_key(image)[:8]}"
    yield stem + image.suffix
    for number in itertools.count(2):
        yield f"{stem}-{number}{image.suffix}"


def _same_content(first: str | os.PathLike[str], second: Path) -> bool:
    return os.path.samefile(first, second) or filecmp.cmp(first, second, shallow=False)
