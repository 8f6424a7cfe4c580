"""A run's photos, by their paths and by their content."""

import functools
import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fastta.io.images import image_key, read_content
from fastta.io.spreadsheet import legible, plain_text

if TYPE_CHECKING:
    from fastta.io.store_keys import FileKeys

HASH_DIGITS = 16

Item = TypeVar("Item")
Key = TypeVar("Key")


class Photos:
    """The paths of a run's images, by index. An image that came from no file has None.

    A photo is the content that was first read from its path, even if the file is replaced later.
    """

    def __init__(
        self, paths: Sequence[str | os.PathLike[str] | None], keys: "FileKeys | None" = None
    ) -> None:
        from fastta.io.store_keys import FileKeys  # brings torch, which loss checks must not

        self.keys = keys or FileKeys()
        self._real_folder = functools.cache(os.path.realpath)
        self._given = [None if path is None else os.path.abspath(path) for path in paths]
        self._exact: dict[str, list[int]] = {}
        for index, path in enumerate(self._given):
            if path is not None:
                self._exact.setdefault(self._real(path), []).append(index)
        self._hashes: dict[int, str] = {}
        self.folders = {os.path.dirname(path) for path in self._given if path is not None}
        self.root = common_folder(self.folders)

    def __len__(self) -> int:
        return len(self._given)

    @property
    def with_files(self) -> list[int]:
        """One index for each file."""
        return [indices[0] for indices in self._exact.values()]

    def file(self, index: int) -> str:
        if (path := self._given[index]) is None:
            raise ValueError(f"image {index} came from no file")
        return path

    @functools.cached_property
    def names(self) -> list[str]:
        """Each photo's path from their common folder, which is the same wherever that moves."""
        start = len(os.path.join(self.root, ""))
        return [
            str(index) if path is None else legible(path[start:]).replace(os.sep, "/")
            for index, path in enumerate(self._given)
        ]

    def hash(self, index: int) -> str:
        """A name for the photo's content, or nothing if it can't be read."""
        if index not in self._hashes:
            self.hash_on_disk(index)
        return self._hashes.get(index, "")

    def hash_on_disk(self, index: int) -> str:
        """As `hash`, for what the photo's path holds now."""
        try:
            key = self.keys.of(self.file(index))
        except (OSError, ValueError):
            return ""
        self.confirm(index, key)
        return key[:HASH_DIGITS]

    def confirm(self, index: int, key: str) -> bool:
        """Whether the content with this `image_key`, just read from the path, is the photo's."""
        return key.startswith(self._hashes.setdefault(index, key[:HASH_DIGITS]))

    def content(self, index: int) -> bytes:
        """The photo's bytes. Show these, so that an answer is about what was seen."""
        content = read_content(self.file(index))
        if not self.confirm(index, image_key(content)):
            raise ValueError(f"{self.names[index]} has changed on the disk: start fastta again")
        return content

    def copies(self, content_hash: str) -> list[list[int]]:
        """The indices of each file that has this content. The first call reads every photo."""
        return self._by_hash.get(content_hash, [])

    def find(self, typed: str, folders: Sequence[str], names_in: str | None = "") -> list[int]:
        """The indices of the file that `typed` names from one of `folders`.

        A name alone is also looked for at any depth of `names_in`: "" is anywhere, None nowhere.
        """
        places = places_of(typed, folders)
        for place in places:
            if found := self._exact.get(self._real(place)):
                return found
            if os.path.isfile(place):  # a photo that is not part of this run
                return []
        keys = (loose(self._real(place)) for place in places)
        files = next((self._loose[key] for key in keys if key in self._loose), [])
        if not files and names_in is not None:
            named = self._loose.get(loose(_tidy(typed)), [])
            files = [f for f in named if lies_in(self.file(self._exact[f][0]), names_in)]
        return self.only_one(typed, files)

    def only_one(self, typed: str, files: Sequence[str]) -> list[int]:
        """The indices of the file that `typed` means, which may not be in doubt."""
        found = [self._exact[self._real(file)] for file in files]
        if len(found) > 1:
            first, second = (self.names[indices[0]] for indices in found[:2])
            raise ValueError(f"{typed!r} could be {first} or {second}: give its whole path")
        return found[0] if found else []

    def named(self, name: str) -> list[int]:
        """The photos whose files have this name, in any folder."""
        return [index for file in self._loose.get(loose(name), []) for index in self._exact[file]]

    def _real(self, path: str) -> str:
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    @functools.cached_property
    def _by_hash(self) -> dict[str, list[list[int]]]:
        files = list(self._exact.values())
        copies: dict[str, list[list[int]]] = {}
        with ThreadPoolExecutor() as pool:
            hashes = pool.map(self.hash, (indices[0] for indices in files))
            for indices, content_hash in zip(files, hashes, strict=True):
                copies.setdefault(content_hash, []).append(indices)
        return copies

    @functools.cached_property
    def _loose(self) -> dict[str, list[str]]:
        """The files by whole path and by name alone, whatever their case and accents' form."""
        files: dict[str, list[str]] = {}
        for file in self._exact:
            for key in (file, os.path.basename(file)):
                files.setdefault(loose(key), []).append(file)
        return files


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def common_folder(folders: Iterable[str]) -> str:
    try:
        return os.path.commonpath(list(folders))
    except ValueError:  # no files, or several drives
        return ""


def folders_around(folders: Iterable[Path]) -> list[Path]:
    """These folders and all that hold them, outer ones first."""
    return sorted({around for folder in set(folders) for around in (folder, *folder.parents)})


def lies_in(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def home_of(path: str, folders: Iterable[str]) -> str | None:
    """The innermost of `folders` that holds `path`."""
    return max((folder for folder in folders if lies_in(path, folder)), key=len, default=None)


def path_from(folder: str, file: str) -> str:
    """What to write for a file: its path from `folder` if it lies in there, else its whole path."""
    if not lies_in(file, folder):
        return legible(file)
    relative = legible(Path(file).relative_to(folder).as_posix())
    # Else it could pass for a formula, a comment, or a photo of that name in any folder.
    return relative if relative[0].isalnum() and "/" in relative else f"./{relative}"


def places_of(typed: str, folders: Sequence[str]) -> list[str]:
    """The files that a typed path may mean, likeliest first."""
    return [os.path.join(folder, name) for name in (typed, _tidy(typed)) for folder in folders]


def loose(path: str) -> str:
    """The same for two spellings of a path that differ only in case and in their accents' form."""
    return unicodedata.normalize("NFC", plain_text(legible(path))).casefold()


def _tidy(typed: str) -> str:
    return os.path.expanduser(typed.strip().strip('"')).replace("\\", "/")
