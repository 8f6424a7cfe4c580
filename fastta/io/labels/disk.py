"""One labels file on the disk, which a spreadsheet may save at any time."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from fastta.io.labels.entries import Entry
from fastta.io.labels.history import History, Past, Version, restored
from fastta.io.labels.sheet import Sheet
from fastta.io.labels.sightings import with_hashes
from fastta.io.labels.table import Source, Table, read_sheet
from fastta.io.labels.user_data import register
from fastta.io.outputs import Output, nothing_lost
from fastta.io.rows import for_spreadsheets

FileStatus = tuple[int, int, int] | None  # None for a file that is missing or empty


@dataclass(frozen=True)
class Reading:
    """What a file says, once it has its hashes and the answers that an older copy lacked."""

    table: Table
    restored: int = 0
    saved: Version | None = None  # what was read, if there is a file
    status: FileStatus = None
    differs: bool = False  # from what was read
    past: Past = field(default_factory=Past)


class DiskFile:
    def __init__(self, source: Source) -> None:
        self.source, self.path = source, source.path
        self._history = History(source.path)
        self._seen: FileStatus = None

    @property
    def has_gone(self) -> bool:
        return self._seen is not None and self._status() is None

    @property
    def was_saved_by_another(self) -> bool:
        return self._status() not in (self._seen, None)

    def read(self) -> Reading:
        """It changes neither the file nor its history."""
        status = self._status()
        read = Table(self.source, read_sheet(self.path))
        table = with_hashes(read)
        saved, count = Version.of(table), 0
        if (opened := self._copy_behind(read.sheet if status else None)) is not None:
            table, count = restored(table, opened, self._history.latest)
        table = table.following_moves()
        past = self._history.past(Version.of(table).entries)
        return Reading(table, count, saved, status, differs=table is not read, past=past)

    def adopt(self, reading: Reading) -> None:
        """Go on from what was read, and write what the file lacks."""
        seen = [reading.saved] if reading.saved else []
        if reading.differs:
            self.write(reading.table, *seen)
        elif seen:
            self._history.record(*seen)
            self._seen = reading.status

    def write(self, table: Table, *seen: Version) -> None:
        """The history goes first. After a kill between the two, the file is just an older copy."""
        name = secrets.token_hex(4)
        text = table.sheet.edited({}, version=name).text
        self._history.record(*seen, Version.of(table)._replace(name=name))
        Output(self.path, nothing_lost).write(for_spreadsheets(text))
        self._seen = self._status()
        if self.source.is_found:
            register(self.path)

    def blank(self) -> Reading:
        return Reading(Table(self.source, Sheet("")))

    def _copy_behind(self, sheet: Sheet | None) -> Sequence[Entry] | None:
        """What the file held when whoever saved it had opened it, or None if nothing tells."""
        if sheet is None:  # a save that failed
            return []
        if opened := self._history.version(sheet.version):
            return opened.entries
        has_our_columns = sheet.has("labelled_by") or sheet.has("photo_hash")
        if has_our_columns and not sheet.version:  # the column of the version was deleted
            return None
        return []  # a new table, or another folder's file, never saw the answers

    def _status(self) -> FileStatus:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None
