"""Which photo a path in a labels file means, and which path to write for a photo."""

import functools
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from fastta.io.spreadsheet import plain_text

UNDECODED = re.compile("[\udc80-\udcff]")  # bytes of a file's name that are not UTF-8


class Photos:
    """The paths of a run's images, by index. An image that came from no file has None."""

    def __init__(self, paths: Sequence[str | os.PathLike[str] | None]) -> None:
        self._real_folder = functools.cache(os.path.realpath)
        self._given = [None if path is None else os.path.abspath(path) for path in paths]
        self._exact: dict[str, list[int]] = {}
        for index, path in enumerate(self._given):
            if path is not None:
                self._exact.setdefault(self._real(path), []).append(index)
        folders = {os.path.dirname(path) for path in self._given if path is not None}
        try:
            self.root = os.path.commonpath(list(folders))
        except ValueError:  # no files, or several drives
            self.root = ""

    def __len__(self) -> int:
        return len(self._given)

    def file(self, index: int) -> str:
        if (path := self._given[index]) is None:
            raise ValueError(f"image {index} came from no file")
        return path

    @functools.cached_property
    def names(self) -> list[str]:
        """Each photo's path from their common folder, which is the same wherever that moves."""
        start = len(os.path.join(self.root, ""))
        return [
            str(index) if path is None else _legible(path[start:]).replace(os.sep, "/")
            for index, path in enumerate(self._given)
        ]

    def find(self, typed: str, folders: Sequence[str]) -> list[int]:
        """The indices of the file that `typed` names from one of `folders` or from `root`."""
        tidy = os.path.expanduser(typed.strip().strip('"')).replace("\\", "/")
        places = [os.path.join(f, name) for name in (typed, tidy) for f in (*folders, self.root)]
        for place in places:
            if found := self._exact.get(self._real(place)):
                return found
            if os.path.isfile(place):  # a photo that is not part of this run
                return []
        keys = (_loose(key) for key in (*map(self._real, places), tidy))
        files = next((self._loose[key] for key in keys if key in self._loose), [])
        if len(files) > 1:
            first, second = (self.names[self._exact[file][0]] for file in files[:2])
            raise ValueError(f"{typed!r} could be {first} or {second}: give its whole path")
        return self._exact[files[0]] if files else []

    def path_to(self, index: int, folder: str) -> str:
        """The path of a photo from `folder` if it lies in there, and otherwise its whole path."""
        path = self.file(index)
        if not Path(path).is_relative_to(folder):
            return _legible(path)
        relative = _legible(Path(path).relative_to(folder).as_posix())
        # Else it could pass for a formula, a comment, or a photo of that name in any folder.
        return relative if relative[0].isalnum() and "/" in relative else f"./{relative}"

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    @functools.cached_property
    def _loose(self) -> dict[str, list[str]]:
        """The files by whole path and by name alone, whatever their case and accents' form."""
        files: dict[str, list[str]] = {}
        for file in self._exact:
            for key in (file, os.path.basename(file)):
                files.setdefault(_loose(key), []).append(file)
        return files


def _legible(path: str) -> str:
    return UNDECODED.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", path)


def _loose(path: str) -> str:
    return unicodedata.normalize("NFC", plain_text(_legible(path))).casefold()
