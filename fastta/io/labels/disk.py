"""One labels file on the disk, which a spreadsheet may save at any time."""

import secrets
from dataclasses import dataclass

from fastta.io.labels.entries import Edit
from fastta.io.labels.history import History, Version, restored
from fastta.io.labels.sheet import Sheet
from fastta.io.labels.table import Source, Table, read_sheet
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
        """It writes nothing."""
        status = self._status()
        read = Table(self.source, read_sheet(self.path))
        opened = self._history.version(read.sheet.version)
        has_our_columns = read.sheet.has("labelled_by") or read.sheet.has("photo_hash")
        if status is None or not (opened or has_our_columns):
            opened = Version("", [], {})  # a save that failed, or one that never saw the answers
        table, hashes = _with_hashes(read, opened)
        saved, count = Version.of(table, hashes), 0
        if opened:
            table, count = restored(table, opened.entries, self._history.latest)
        table = table.following_moves()
        return Reading(table, count, saved, status, differs=table is not read)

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

    def blank(self) -> Reading:
        return Reading(Table(self.source, Sheet("")))

    def _status(self) -> FileStatus:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None


def _with_hashes(table: Table, opened: Version | None) -> tuple[Table, dict[str, str]]:
    """A typed path means the photo that was there when fastta first saw the row."""
    earlier = opened.hashes if opened else {}
    hashes, edits = {}, []
    for row, entry in table.entries:
        if entry.is_typed and entry.path.strip():
            found = table.find(entry.path)
            content = earlier.get(entry.path) or (found and table.photos.hash_on_disk(found[0]))
            if content:
                hashes[entry.path] = content
                edits.append(Edit([row], entry._replace(hash=content, is_typed=False)))
    return table.with_edits(edits), hashes
