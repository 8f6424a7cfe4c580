"""Puts images into a folder for each class. Nothing of the user's is changed, moved or deleted."""

import filecmp
import itertools
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from fastta.io.images import NO_CLASS_FOLDER, image_key
from fastta.io.outputs import Output, nothing_lost

NOT_IN_A_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^[. ]|[. ]$')
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.I)
LONGEST_NAME = 200  # bytes, which leaves room for a suffix within the usual 255
LEDGER = ".fastta-sorted"  # lists the files and folders that fastta made, one on each line
CONTENT_MARK = re.compile(r"(-[0-9a-f]{8}(-\d+)?)+$")


class Sorter:
    """Makes hard links where the file system allows, and otherwise, or with `copy`, copies."""

    def __init__(self, root: str | os.PathLike[str], classes: Sequence[str], *, copy: bool) -> None:
        self._root = Path(root)
        self._root.mkdir(parents=True, exist_ok=True)
        self._folders = folder_names(classes)
        self._copy = copy
        self._earlier: dict[tuple[str, int], set[Path]] = {}
        for file in _sorted_files(self._root):
            self._earlier.setdefault(_likeness(file), set()).add(file)
        self._repeats: set[Path] = set()  # earlier files that hold an image of this run
        self._needed: set[Path] = set()  # earlier files that are such an image, or its place

    def place(self, image: str | os.PathLike[str], label: str | None) -> Path:
        """Put `image` in the folder of `label`, unless the same bytes are there by that name."""
        target = self._put(Path(image), NO_CLASS_FOLDER if label is None else self._folders[label])
        for file in self._earlier.get(_likeness(target), ()):
            if file == target or not file.is_file() or file.resolve() == Path(image).resolve():
                self._needed.add(file)
            elif _same_content(image, file):
                self._repeats.add(file)
        return target

    def stale(self) -> list[Path]:
        """The files that were there before, and hold an image that now belongs somewhere else."""
        return sorted(self._repeats - self._needed)

    def tidy(self) -> int:
        """Delete, and count, the stale files that fastta made. Each has a twin in its new place."""
        made = _read_ledger(self._root)
        removed = [file for file in self.stale() if self._entry(file) in made]
        for file in removed:
            file.unlink(missing_ok=True)
            made.remove(self._entry(file))
            self._repeats.remove(file)
        for folder in {file.parent for file in removed}:
            if self._entry(folder) in made and not any(folder.iterdir()):
                folder.rmdir()
                made.remove(self._entry(folder))
        if removed:
            Output(self._root / LEDGER, nothing_lost).write(b"".join(sorted(made)))
        return len(removed)

    def _put(self, image: Path, folder_name: str) -> Path:
        folder = self._root / folder_name
        if self._root.resolve() not in folder.resolve().parents:
            raise ValueError(f"{folder} is a link that leads outside {self._root}")
        if not folder.is_dir():
            folder.mkdir(exist_ok=True)
            self._note(folder)
        names = _file_names(image)
        while True:
            target = folder / next(names)
            if os.path.lexists(target):
                if target.is_file() and _same_content(image, target):
                    return target
            else:
                with suppress(FileExistsError):  # another program took the name just now
                    self._create(image.resolve(), target)
                    self._note(target)
                    return target

    def _entry(self, path: Path) -> bytes:
        return json.dumps(path.relative_to(self._root).as_posix()).encode() + b"\n"

    def _note(self, made: Path) -> None:
        Output(self._root / LEDGER, nothing_lost).append(self._entry(made))

    def _create(self, source: Path, target: Path) -> None:
        if not self._copy:
            with suppress(OSError):  # another drive, or a file system without links
                os.link(source, target)
                return
        draft = target.with_name(f".fastta-{uuid.uuid4().hex}.tmp")
        try:
            with source.open("rb") as original, _blaming(target), draft.open("xb") as copy:
                shutil.copyfileobj(original, copy)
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


def _sorted_files(root: Path) -> Iterator[Path]:
    """The plain files in the folders of `root`. Symbolic links are not followed."""
    for folder in root.iterdir():
        with suppress(OSError):  # a file, or a folder such as lost+found
            if not folder.is_symlink():
                yield from (f for f in folder.iterdir() if f.is_file() and not f.is_symlink())


def _likeness(file: Path) -> tuple[str, int]:
    """The same for all the files that sorting may make of one image."""
    return CONTENT_MARK.sub("", file.stem)[:40] + file.suffix, file.stat().st_size


def _read_ledger(root: Path) -> set[bytes]:
    ledger = root / LEDGER
    return set(ledger.read_bytes().splitlines(keepends=True)) if ledger.is_file() else set()


@contextmanager
def _blaming(destination: Path) -> Iterator[None]:
    """A full disk's error names no file, or else the photo."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from None
