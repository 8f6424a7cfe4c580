"""A labels file that is open for answers, while a spreadsheet may save it too."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from fastta.io.classes import ClassList, class_key
from fastta.io.labels import reading
from fastta.io.labels.photos import Photos
from fastta.io.labels.reading import NO_CLASS_CELL, Answer, Labels
from fastta.io.labels.sheet import Cells, Sheet
from fastta.io.outputs import Output, nothing_lost
from fastta.io.spreadsheet import Row

Answers = Mapping[int, Answer | None]  # None takes an answer back


class LabelsFile:
    """Each change is on disk when its call returns, and `labels` is what reading the file gives.

    Call `refresh` before a change. Keeping other commands away is the caller's job.
    """

    def __init__(self, path: str | os.PathLike[str], photos: Photos, classes: ClassList) -> None:
        self.path, self.photos, self._given = Path(path), photos, classes
        self._seen = self._version()
        sheet = reading.read_sheet(path) if self._seen else Sheet("")
        self._folder = reading.folders_of(path, sheet)[0]
        self._find = reading.finder(photos, path, sheet)
        self._sheet, self.labels = sheet, self._read(sheet)
        reading.report_strangers(path, sheet, self.labels)
        # What was done through this object, to mend a save of an older copy.
        self._replaced: dict[int, set[Answer | None]] = {}
        self._changed_classes = False

    def refresh(self) -> int | None:
        """Take in another program's save, or return None if there was none.

        A spreadsheet saves the file as it was when opened, without the answers given since. Those
        are put back, and counted.
        """
        version = self._version()
        if version in (self._seen, None):  # a file that is gone is written again at the next change
            return None
        saved = sheet = reading.read_sheet(self.path)
        if self._changed_classes:
            with reading.naming(self.path):
                theirs = reading.class_changes(sheet)
            ours = reading.class_changes(self._sheet)
            if theirs | ours != theirs:
                kept = {new: old for new, old in theirs.items() if old is None}
                sheet = _with_class_changes(sheet, kept | ours)
        labels = self._read(sheet)
        lost = {
            index: self.labels.answers.get(index)
            for index, replaced in self._replaced.items()
            if labels.answers.get(index) in replaced - {self.labels.answers.get(index)}
        }
        if lost or sheet is not saved:
            self._write(self._with_answers(sheet, labels, lost))
        else:
            self._sheet, self.labels, self._seen = sheet, labels, version
        return len(lost)

    def answer(self, answers: Answers) -> None:
        before = self.labels.answers
        self._write(self._with_answers(self._sheet, self.labels, answers))
        for index in answers:
            self._replaced.setdefault(index, set()).add(before.get(index))

    def ask(self, guesses: Mapping[int, str], sample: Iterable[int]) -> None:
        """Add a row with an empty label for each suggested photo, and each of an audit's sample."""
        self._write(self._sheet.edited({}, _questions(self.photos, self._folder, guesses, sample)))

    def add_class(self, name: str) -> str:
        """Returns the name as it was tidied."""
        name = self._free_name(name, self.labels.classes.names)
        self._set_classes([*self.labels.classes.names, name], {})
        return name

    def rename_class(self, old: str, new: str) -> str:
        names = list(self.labels.classes.names)
        place = names.index(old)
        names[place] = new = self._free_name(new, names[:place] + names[place + 1 :])
        answers = self.labels.answers
        self._set_classes(
            names, {i: Answer(new, a.audit) for i, a in answers.items() if a.label == old}
        )
        self._replaced = {
            index: {Answer(new, a.audit) if a and a.label == old else a for a in replaced}
            for index, replaced in self._replaced.items()
        }
        return new

    def remove_class(self, name: str) -> None:
        """Take back `add_class`."""
        if name not in self.labels.classes.names[len(self._given.names) :]:
            raise ValueError(f"{name!r} is not a class that was added")
        if any(answer.label == name for answer in self.labels.answers.values()):
            raise ValueError(f"{name!r} stays, because some photos are labelled with it")
        self._set_classes([other for other in self.labels.classes.names if other != name], {})

    def _free_name(self, typed: str, taken: Iterable[str]) -> str:
        name = reading.new_class_name(typed)
        if class_key(name) in map(class_key, taken):
            raise ValueError(f"there is a class {name!r} already")
        return name

    def _set_classes(self, names: Sequence[str], answers: Answers) -> None:
        first: list[str | None] = [*self._given.names, *[None] * len(names)]
        changes = {new: old for new, old in zip(names, first, strict=False) if new != old}
        sheet = self._with_answers(self._sheet, self.labels, answers)
        self._write(_with_class_changes(sheet, changes))
        self._changed_classes = True

    def _with_answers(self, sheet: Sheet, labels: Labels, answers: Answers) -> Sheet:
        changes: dict[int, Cells | None] = {}
        added = {}
        for index, answer in answers.items():
            rows = labels.rows.get(index, [])
            changes |= {row.line: _emptied(sheet, row) for row in rows}
            if answer and rows:
                changes[rows[0].line] = _filled(sheet, rows[0], answer)
            elif answer:
                path = self.photos.path_to(index, self._folder)
                added[path] = {"path": path, **_filled(sheet, Row(0, []), answer)}
        return sheet.edited(changes, added.values()) if answers else sheet

    def _read(self, sheet: Sheet) -> Labels:
        with reading.naming(self.path):
            return reading.labels_in(
                sheet, self.photos, self._find, reading.changed_classes(sheet, self._given)
            )

    def _write(self, sheet: Sheet) -> None:
        labels = self._read(sheet)
        # Excel takes a file for UTF-8 only by its byte order mark, which plain letters don't need.
        encoding = "ascii" if sheet.text.isascii() else "utf-8-sig"
        Output(self.path, nothing_lost).write(sheet.text.encode(encoding))
        self._sheet, self.labels, self._seen = sheet, labels, self._version()

    def _version(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status.st_size else None


def question_table(photos: Photos, guesses: Mapping[int, str], sample: Iterable[int]) -> str:
    """The text of a new file with the rows of `LabelsFile.ask`."""
    return Sheet("").edited({}, _questions(photos, os.getcwd(), guesses, sample)).text


def _questions(
    photos: Photos, folder: str, guesses: Mapping[int, str], sample: Iterable[int]
) -> Iterator[Cells]:
    for index, guess in guesses.items():
        yield {"path": photos.path_to(index, folder), "labelled_by": "user", "guess": guess}
    for index in sample:  # with no guess, which would sway the answer
        yield {"path": photos.path_to(index, folder), "labelled_by": "audit"}


def _filled(sheet: Sheet, row: Row, answer: Answer) -> Cells:
    label = NO_CLASS_CELL if answer.label is None else answer.label
    cells = {"correction" if sheet.holds_results or sheet.has("correction") else "label": label}
    by = reading.labelled_by(sheet, row)
    if answer.audit:
        cells["labelled_by"] = "audit"
    elif by == "audit" or (by == "model" and "label" in cells):
        cells["labelled_by"] = "user"
    elif by == "user" and sheet.has("labelled_by"):
        cells["labelled_by"] = by
    return cells


def _emptied(sheet: Sheet, row: Row) -> Cells | None:
    """A row goes with its answer, unless it holds more, such as the user's notes."""
    if sheet.holds_only(row, ("path", "label", "labelled_by", "correction", "guess")):
        return None
    label = sheet.cell(row, "label")
    if reading.labelled_by(sheet, row) == "model" and sheet.cell(row, "top1") in ("", label):
        return {"correction": ""}
    return {"label": "", "correction": "", "labelled_by": ""}


def _with_class_changes(sheet: Sheet, changes: Mapping[str, str | None]) -> Sheet:
    old_rows = [row.line for row in sheet.rows if sheet.cell(row, "class_change").strip()]
    rows = (
        {"label": new, "class_change": "added" if old is None else f"renamed from {old}"}
        for new, old in changes.items()
    )
    return sheet.edited(dict.fromkeys(old_rows), rows)
