"""The record of what fastta made in a sorted folder. Nothing else there is ever deleted."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from fastta.io.outputs import Output, nothing_lost

SORTED_LEDGER = ".fastta-sorted"  # it also marks the folder as sorted


@dataclass(frozen=True)
class Entry:
    """Of a folder, and of a file that fastta 0.2 made, nothing is known but that it is ours."""

    key: str | None = None  # of the file as it was written
    photo: str | None = None  # the key of its original then, which differs if it was converted
    original: str | None = None  # that one's path, from the sorted folder


class Ledger:
    """A line of JSON for each change, so that a killed command or a second one loses none."""

    def __init__(self, root: Path) -> None:
        self._root, self._file = root, Output(root / SORTED_LEDGER, nothing_lost)
        self.earlier: dict[Path, Entry] = {}  # without what this run makes, which may be endless
        content = self._file.path.read_bytes() if self._file.path.is_file() else b""
        for line in content.splitlines():
            with suppress(ValueError, TypeError):  # cut off or edited
                self._read(json.loads(line))
        self._is_cut_off = bool(content) and not content.endswith(b"\n")

    def add(self, path: Path, entry: Entry) -> None:
        self._write(path, asdict(entry))
        self.earlier.pop(path, None)  # that of a file which the user has since deleted

    def update(self, path: Path, entry: Entry) -> None:
        """As `add`, for what the tidying at the end of this run must know of."""
        self.add(path, entry)
        self.earlier[path] = entry

    def forget(self, path: Path) -> None:
        self._write(path, None)
        self.earlier.pop(path, None)

    def entry_for(self, original: Path, key: str, photo: str) -> Entry:
        with suppress(ValueError):  # on another of Windows' drives
            original = Path(os.path.relpath(original, self._root))
        return Entry(key, photo, original.as_posix())

    def original_of(self, file: Path) -> Path | None:
        original = self.earlier.get(file, Entry()).original
        return Path(os.path.normpath(self._root / original)) if original else None

    def copies_beside_originals(self) -> set[Path]:
        """If photos were sorted into their own folder, the copies that they now share it with."""
        originals = ((file, self.original_of(file)) for file in self.earlier)
        return {
            file
            for file, original in originals
            if original and self._root in original.parents
            if original not in self.earlier and original.exists()
        }

    def _read(self, change: str | list) -> None:
        name, fields = (change, {}) if isinstance(change, str) else change  # 0.2 wrote bare names
        if fields is None:
            self.earlier.pop(self._root / name, None)
        else:
            self.earlier[self._root / name] = Entry(**fields)

    def _write(self, path: Path, fields: dict[str, str | None] | None) -> None:
        change = [path.relative_to(self._root).as_posix(), fields]
        self._file.append(b"\n" * self._is_cut_off + json.dumps(change).encode() + b"\n")
        self._is_cut_off = False
