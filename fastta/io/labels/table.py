"""A labels file's sheet, with the photos that each of its rows is about."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastta.io.labels.entries import Edit, Entry, entry_in, rewritten
from fastta.io.labels.photos import Photos, folders_around, loose, path_from, places_of
from fastta.io.labels.sheet import Sheet
from fastta.io.spreadsheet import Row, read_text


class Source:
    """A labels file, and how its paths lead to a run's photos.

    A file that `is_found`, and not named by the user, may be about other photos and other classes.
    So its paths start only at its own folder, or at `home`, the folder that it belongs to.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        photos: Photos,
        *,
        is_found: bool = False,
        home: str | None = None,
    ) -> None:
        self.path, self.photos, self.is_found, self.home = Path(path), photos, is_found, home
        self.folder = os.path.dirname(os.path.abspath(path))
        self.find = functools.cache(self._find)
        self._parents = {f.name: str(f.parent) for f in folders_around([Path(photos.root)])}

    def starts(self, sheet: Sheet) -> tuple[str, ...]:
        """Where paths may start, likeliest first. Results name photos as they were given."""
        if self.is_found:
            return (self.folder, self.home) if self.home else (self.folder,)
        nearby = (os.getcwd(), self.folder) if sheet.holds_results else (self.folder, os.getcwd())
        return (*nearby, self.photos.root)

    def _find(self, typed: str, starts: tuple[str, ...]) -> list[int]:
        if self.is_found:
            return self.photos.find(typed, starts, self.home)
        # A path that begins with the name of the photos' folder holds wherever that has moved.
        first, has_folder, _ = typed.strip().replace("\\", "/").partition("/")
        moved = [self._parents[first]] if has_folder and first in self._parents else []
        return self.photos.find(typed, (*starts, *moved))


@dataclass(eq=False)
class Match:
    row: Row
    line: int  # for messages
    entry: Entry
    at_path: list[int] = field(default_factory=list)  # the photo that has the row's path now
    indices: list[int] = field(default_factory=list)  # the photos that the row is about
    is_surplus: bool = False  # it is about a deleted copy of a photo that has a label of its own
    fault: str = ""


class Table:
    def __init__(self, source: Source, sheet: Sheet) -> None:
        self.source, self.sheet, self.photos = source, sheet, source.photos
        self._starts = source.starts(sheet)
        entries = ((row, entry_in(sheet, row)) for row in sheet.rows)
        self.entries = [(row, entry) for row, entry in entries if entry]

    def with_edits(self, edits: list[Edit]) -> "Table":
        return Table(self.source, rewritten(self.sheet, edits)) if edits else self

    def find(self, typed: str) -> list[int]:
        """The photo that has this path. An ambiguous path is nobody's."""
        try:
            return self.source.find(typed, self._starts)
        except ValueError:
            return []

    def file_outside(self, match: Match) -> str | None:
        """The file at the row's path, if there is one and it is not part of this run."""
        places = [] if match.at_path else places_of(match.entry.path, self._starts)
        return next(map(os.path.abspath, filter(os.path.isfile, places)), None)

    def path_to(self, index: int) -> str:
        return path_from(self._starts[0], self.photos.file(index))

    def entry_for(self, index: int, label: str = "", audit: bool = False) -> Entry:
        content_hash = self.photos.hash(index)
        return Entry(self.path_to(index), label, audit, content_hash, is_typed=not content_hash)

    @functools.cached_property
    def matches(self) -> list[Match]:
        """A row is about the photo with its hash, wherever that is, or else with its path."""
        about_photos = ((row, entry) for row, entry in self.entries if not entry.class_change)
        matches = [Match(row, self.sheet.line_of(row), entry) for row, entry in about_photos]
        for match in matches:
            self._match_by_path(match)
        moved = [match for match in matches if match.entry.hash and not match.indices]
        taken = {index for match in matches if match.entry.label for index in match.indices}
        self._match_by_content(moved, taken)
        return matches

    @functools.cached_property
    def by_photo(self) -> dict[int, list[Match]]:
        found: dict[int, list[Match]] = {}
        for match in self.matches:
            for index in match.indices:
                found.setdefault(index, []).append(match)
        return found

    @property
    def concerns_the_run(self) -> bool:
        return any(match.indices or match.at_path for match in self.matches)

    def following_moves(self) -> "Table":
        """With each moved photo's present path, and a row for each of its copies."""
        edits = [Edit([match.row], None) for match in self.matches if match.is_surplus]
        for match in self.matches:
            # A row stays with a file outside this run, of which this run's photo is a copy.
            if match.indices in ([], match.at_path) or self.file_outside(match):
                continue
            paths = dict.fromkeys(map(self.path_to, match.indices))
            first, *others = paths
            entry = match.entry._replace(path=first, is_typed=False)
            edits.append(Edit([match.row], entry))
            edits += [Edit([], entry.for_another_row(path)) for path in others]
        return self.with_edits(edits)

    def _match_by_path(self, match: Match) -> None:
        entry = match.entry
        if not entry.path.strip():
            match.fault = "" if entry.hash else f"the label {entry.label!r} has no path"
            return
        try:
            match.at_path = found = self.source.find(entry.path, self._starts)
        except ValueError as error:
            match.fault = str(error) if entry.is_typed else ""
            return
        if found and (entry.is_typed or self.photos.hash(found[0]) == entry.hash):
            match.indices = found

    def _match_by_content(self, moved: list[Match], taken: set[int]) -> None:
        """Of identical copies, a row takes one that has no label, and best one of the same name."""

        def free_copies(match: Match) -> list[list[int]]:
            return [file for file in self.photos.copies(match.entry.hash) if file[0] not in taken]

        def take(match: Match, files: list[list[int]]) -> None:
            match.indices += [index for file in files for index in file]
            taken.update(match.indices)

        answers = [match for match in reversed(moved) if match.entry.label]  # the latest first
        for match in answers:
            name, free = _file_name(match.entry.path), free_copies(match)
            namesakes = [file for file in free if _file_name(self.photos.file(file[0])) == name]
            take(match, namesakes[:1])
        renamed = [match for match in answers if not match.indices]
        for match in renamed:
            take(match, free_copies(match)[:1])
        for match in renamed:
            if not match.indices and self.photos.copies(match.entry.hash):
                match.is_surplus = not self.file_outside(match)
            elif not match.entry.audit:  # nothing tells which of them was the one
                take(match, free_copies(match))
        for match in moved:
            if not match.entry.label and (copies := self.photos.copies(match.entry.hash)):
                take(match, (free_copies(match) or copies)[:1])


def read_sheet(path: str | os.PathLike[str]) -> Sheet:
    text = read_text(path)
    with naming(path):
        return Sheet(text)


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _file_name(path: str) -> str:
    return loose(os.path.basename(path))
