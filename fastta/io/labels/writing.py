"""Labels files that are open for answers, while a spreadsheet may save them too."""

import os
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from pathlib import Path

from fastta.core.words import counted
from fastta.io.classes import ClassList, class_key
from fastta.io.labels.class_changes import NO_CLASS_CELL, ClassChanges, new_class_name
from fastta.io.labels.disk import DiskFile, Reading
from fastta.io.labels.entries import Edit, entry_in, stamp_in
from fastta.io.labels.photos import Photos, home_of
from fastta.io.labels.reading import Answer, FolderLabels, Labels, labels_in, report_unused
from fastta.io.labels.sheet import Sheet
from fastta.io.labels.table import Source, Table
from fastta.io.spreadsheet import Row

Answers = Mapping[int, Answer | None]  # None takes an answer back
PathAndHash = tuple[str, str]
Readings = Mapping[DiskFile, Reading]


class LabelsFile:
    """Each change is on disk when its call returns, and `labels` is what reading the file gives.

    A run on several folders has a file in each, and they act as one. Call `refresh` before a
    change. Keeping other commands away is the caller's job, which `open_labels` does.
    """

    def __init__(
        self,
        files: str | os.PathLike[str] | Readings,
        photos: Photos,
        classes: ClassList,
        folders: Sequence[FolderLabels] = (),
    ) -> None:
        """`files` is one file's path, or files that have been read. They overrule `folders`."""
        if not isinstance(files, Mapping):
            file = DiskFile(Source(files, photos))
            files = {file: file.read() if file.path.exists() else file.blank()}
        self.photos, self._given, self._folders = photos, classes, folders
        self._tables = {file: reading.table for file, reading in files.items()}
        self.labels = labels_in(photos, classes, list(self._tables.values()), folders)
        for file, reading in files.items():
            report_unused(reading.table, self.labels)
            file.adopt(reading)
        self.notices = restoration_notices(files)

    @property
    def path(self) -> Path:
        """The main file, which gets the answers that no other folder's file does."""
        return self._main.path

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self._tables]

    @property
    def is_saved(self) -> bool:
        return not any(file.has_gone for file in self._tables)

    def save(self) -> None:
        """Write again any file that has gone."""
        for file, table in self._tables.items():
            if file.has_gone:
                file.write(table)

    def refresh(self) -> int | None:
        """Take in another program's save, or return None if there was none.

        A spreadsheet saves the file as it was when opened, without the answers given since. Those
        are put back, and counted.
        """
        readings = {file: file.read() for file in self._tables if file.was_saved_by_another}
        if not readings:
            return None
        tables = {file: reading.table for file, reading in readings.items()}
        self._change(tables, lambda file: file.adopt(readings[file]))
        return sum(reading.restored for reading in readings.values())

    def answer(self, answers: Answers) -> None:
        """An answer is changed in the files that hold it. A new one goes to its photo's folder."""
        shares: dict[DiskFile, dict[int, Answer | None]] = {}
        for index, answer in answers.items():
            holders = [file for file, table in self._tables.items() if index in table.by_photo]
            for file in holders or [self._home_of(index)]:
                shares.setdefault(file, {})[index] = answer
        self._edit({file: _answering(self._tables[file], some) for file, some in shares.items()})

    def ask(self, guesses: Mapping[int, str], sample: Iterable[int]) -> None:
        """Add a row with an empty label for each suggested photo, and each of an audit's sample."""
        self._edit({self._main: _asking(self._tables[self._main], guesses, sample)})

    def add_class(self, name: str) -> str:
        """Returns the name as it was tidied."""
        name = self._free_name(name, self.labels.classes.names)
        self._set_classes(self.labels.changes.adding(name))
        return self.labels.classes.names[self.labels.classes.indices_by_key()[class_key(name)]]

    def rename_class(self, old: str, new: str) -> str:
        others = list(self.labels.classes.names)
        others.remove(self._known(old))
        new = self._free_name(new, others)
        if new != old:
            self._replace_class(old, new)
        return new

    def remove_class(self, name: str) -> Callable[[], None]:
        """Its answers stay in the file, and are passed over. Returns what undoes it."""
        return self._replace_class(self._spare(name), None)

    def merge_classes(self, name: str, into: str | None) -> Callable[[], None]:
        """Give one class's answers to another, or with None to no class. Returns what undoes it."""
        if name == into:
            raise ValueError(f"{name!r} can't be merged into itself")
        heir = NO_CLASS_CELL if into is None else self._known(into)
        return self._replace_class(self._spare(name), heir)

    @property
    def _main(self) -> DiskFile:
        return next((file for file in self._tables if file.source.home), next(iter(self._tables)))

    def _home_of(self, index: int) -> DiskFile:
        homes = {file.source.home: file for file in reversed(self._tables) if file.source.home}
        home = home_of(self.photos.file(index), homes)
        return homes[home] if home else self._main

    def _known(self, name: str) -> str:
        if name not in self.labels.classes.names:
            raise ValueError(f"there is no class {name!r}")
        return name

    def _spare(self, name: str) -> str:
        if len(set(self.labels.classes.names) - {self._known(name)}) < 2:
            raise ValueError("at least 2 classes are needed")
        return name

    def _free_name(self, typed: str, taken: Iterable[str]) -> str:
        name = new_class_name(typed)
        if class_key(name) in map(class_key, taken):
            raise ValueError(f"there is a class {name!r} already")
        return name

    def _replace_class(self, old: str, new: str | None) -> Callable[[], None]:
        before, members = self.labels.changes, self._photos_of(old)
        after = before.replacing(self._given, old, new)
        is_listed = class_key(old) in self._given.indices_by_key()
        if not (new or members or is_listed or self._folders):  # it leaves no trace
            after = after.forgetting(old)
        self._set_classes(after, members, new or old)

        def undo() -> None:
            if self.labels.changes != after:
                raise ValueError("the classes have been changed again since")
            self._set_classes(before, members & self._photos_of(new), old)

        return undo

    def _photos_of(self, name: str | None) -> set[PathAndHash]:
        """Those whose rows have this class, be they in this run or not."""
        meaning = self.labels.changes.meanings(self.labels.classes)
        entries = (match.entry for table in self._tables.values() for match in table.matches)
        return {(e.path, e.hash) for e in entries if name and e.label and meaning(e.label) == name}

    def _set_classes(
        self, changes: ClassChanges, relabelled: Container[PathAndHash] = (), label: str = ""
    ) -> None:
        edits = {}
        for file, table in self._tables.items():
            edits[file] = [Edit([], entry) for entry in changes.entries()]
            for row, entry in table.entries:
                if entry.class_change:
                    edits[file].append(Edit([row], None))
                elif entry.label and (entry.path, entry.hash) in relabelled:
                    edits[file].append(Edit([row], entry._replace(label=label)))
        self._edit(edits)

    def _edit(self, edits: Mapping[DiskFile, list[Edit]]) -> None:
        tables = {file: self._tables[file].with_edits(some) for file, some in edits.items() if some}
        self._change(tables, lambda file: file.write(tables[file]))

    def _change(self, tables: Mapping[DiskFile, Table], store: Callable[[DiskFile], None]) -> None:
        """Nothing is stored unless it can all be read."""
        labels = self._read({**self._tables, **tables})
        try:
            for file, table in tables.items():
                store(file)
                self._tables[file] = table
        except OSError:
            self.labels = self._read(self._tables)
            raise
        self.labels = labels

    def _read(self, tables: Mapping[DiskFile, Table]) -> Labels:
        return labels_in(self.photos, self._given, list(tables.values()), self._folders)


def restoration_notices(readings: Readings) -> list[str]:
    return [
        f"{file.path} was saved from an older copy, so fastta has put back "
        f"{counted(reading.restored, 'answer')}."
        for file, reading in readings.items()
        if reading.restored
    ]


def question_table(photos: Photos, guesses: Mapping[int, str], sample: Iterable[int]) -> str:
    """The text of a new file in the working folder, with the rows of `LabelsFile.ask`."""
    table = Table(Source("questions.csv", photos), Sheet(""))
    return table.with_edits(_asking(table, guesses, sample)).sheet.text


def _asking(table: Table, guesses: Mapping[int, str], sample: Iterable[int]) -> list[Edit]:
    suggested = [Edit([], table.entry_for(index), guess) for index, guess in guesses.items()]
    # The audit's rows have no guess, which would sway the answer.
    return suggested + [Edit([], table.entry_for(index, audit=True)) for index in sample]


def _answering(table: Table, answers: Answers) -> list[Edit]:
    edits = {}  # by file, since one may have been given twice
    spare_rows = _rows_of_the_model(table, answers.keys() - table.by_photo.keys())
    for index, answer in answers.items():
        matches = table.by_photo.get(index, [])
        rows = [match.row for match in matches] or spare_rows.get(index, [])
        entry = answer and table.entry_for(index, answer.cell, answer.audit)
        if entry and rows:  # its path stays as it was typed
            entry = entry._replace(path=table.sheet.cell(rows[0], "path"))
        if entry or matches:
            edits[table.photos.file(index)] = Edit(rows, entry)
    return list(edits.values())


def _rows_of_the_model(table: Table, indices: set[int]) -> dict[int, list[Row]]:
    """In results, these photos' rows, which an answer goes into as a correction."""
    sheet, rows = table.sheet, {}
    for row in sheet.rows if len(table.entries) < len(sheet.rows) else ():
        for index in indices.intersection(table.find(sheet.cell(row, "path"))):
            is_the_photos = stamp_in(sheet, row).hash in ("", table.photos.hash(index))
            if is_the_photos and not entry_in(sheet, row):
                rows[index] = [row]
    return rows
