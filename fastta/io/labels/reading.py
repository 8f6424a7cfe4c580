"""What labels files say: the answers for photos, and the classes as the files have changed them."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastta.io.classes import ClassList, class_key
from fastta.io.images import NO_CLASS_FOLDER
from fastta.io.labels.class_changes import CANT_TELL_CELL, NO_CLASS_CELL, ClassChanges
from fastta.io.labels.photos import Photos, lies_in
from fastta.io.labels.sheet import unguarded
from fastta.io.labels.stamps import Stamp
from fastta.io.labels.table import Match, Table, naming

SHOWN = 5  # faulty lines in one message

Meaning = Callable[[str], str | None]  # see `ClassChanges.meanings`


class Answer(NamedTuple):
    label: str | None  # None is no class
    audit: bool = False  # final for its photo like any other, but never spread
    unsure: bool = False

    @property
    def cell(self) -> str:
        return CANT_TELL_CELL if self.unsure else self.label or NO_CLASS_CELL


CANT_TELL = Answer(None, audit=True, unsure=True)


class FolderLabels(NamedTuple):
    """What a folder of class folders says: by a photo's index, the name of its class."""

    path: Path
    names: Mapping[int, str]
    classes: Mapping[str, str]  # by the name of their folder

    def class_at(self, path: str) -> str | None:
        """The class that a path says, whether or not there is a photo. No class is ""."""
        root, folder = os.path.realpath(self.path), Path(path).parent.resolve()
        if not lies_in(str(folder), root):
            return None
        top = folder.relative_to(root).parts[0]
        return "" if top == NO_CLASS_FOLDER else self.classes.get(top, top)


@dataclass
class Labels:
    photos: Photos
    classes: ClassList  # the given ones, with the files' changes
    changes: ClassChanges = field(default_factory=ClassChanges)
    answers: dict[int, Answer] = field(default_factory=dict)  # by the photo's index
    unsure: set[int] = field(default_factory=set)  # the audit's photos that could not be told
    asked: set[int] = field(default_factory=set)  # the photos of the audit, answered or not
    listed: set[int] = field(default_factory=set)  # the photos that have a row, answered or not
    to_confirm: dict[int, Answer] = field(default_factory=dict)  # given for other content there
    sources: list[Path] = field(default_factory=list)  # the files and folders that gave answers
    elsewhere: set[str] = field(default_factory=set)  # hashes and names of answers not in use
    folders: Sequence[FolderLabels] = ()

    def answer_for(self, index: int) -> Answer | None:
        return CANT_TELL if index in self.unsure else self.answers.get(index)

    def covers(self, path: str, stamp: Stamp, label: str | None) -> bool:
        """Whether a row of results is answered here too: with this label, or with None any."""
        photos = self.photos
        found = photos.find(path, [os.getcwd(), photos.root])
        is_stamped = stamp.has_path(path)
        if is_stamped and not (found and photos.hash(found[0]) == stamp.hash):
            found = [index for file in photos.copies(stamp.hash) for index in file]
        cells = [answer.cell for answer in map(self.answer_for, found) if answer]
        if label is not None:
            return class_key(unguarded(label)) in map(class_key, cells)
        for by_path in (folder.class_at(path) for folder in self.folders):
            if by_path is not None and stamp.has_label(by_path):
                return True  # the row says no more than its path, even if the photo is gone
            cells = [cell for cell in cells if cell != by_path]  # the row had overruled that
        return bool(cells) or not self.elsewhere.isdisjoint(
            [stamp.hash] * is_stamped + [os.path.basename(path)] * (not is_stamped or not found)
        )


def labels_in(
    photos: Photos, given: ClassList, tables: Sequence[Table], folders: Sequence[FolderLabels] = ()
) -> Labels:
    """A later table's answer for a photo replaces an earlier one's, and any replaces a folder's."""
    labels = Labels(photos, given, folders=folders)
    for table in tables:
        labels.changes |= changes_in(table)
        with naming(table.source.path):
            labels.classes = labels.changes.applied_to(given)
    meaning = labels.changes.meanings(labels.classes)
    for folder in folders:
        answers = {index: _answer(meaning(name)) for index, name in folder.names.items()}
        _add(labels, folder.path, {index: answer for index, answer in answers.items() if answer})
    for table in tables:
        with naming(table.source.path):
            _add(labels, table.source.path, _answers_in(table, meaning))
        _add_other_rows(labels, table, meaning)
    for index in labels.answers.keys() | labels.unsure:
        labels.to_confirm.pop(index, None)
    return labels


def changes_in(table: Table) -> ClassChanges:
    changes = ClassChanges()
    for row, entry in table.entries:
        if entry.class_change:
            with naming(f"{table.source.path}: line {table.sheet.line_of(row)}"):
                changes |= ClassChanges.of(entry)
    return changes


def report_unused(table: Table, labels: Labels) -> None:
    """A deleted photo must not stop a run, but a named file that is about other photos does."""
    path, sheet = table.source.path, table.sheet
    answers = [match for match in table.matches if match.entry.label]
    if table.source.is_found:
        meaning = labels.changes.meanings(labels.classes)
        unknown = [m for m in answers if m.indices and meaning(m.entry.label) is None]
        if lines := _some([f"line {m.line}: {m.entry.label!r}" for m in unknown]):
            warnings.warn(f"{path}: passing over labels of other classes: {lines}", stacklevel=1)
        return
    strangers = [m for m in answers if not (m.indices or m.at_path)]
    if lines := _some([f"line {m.line}: {m.entry.path!r}" for m in strangers]):
        paths = (sheet.cell(row, "path") for row in sheet.rows)
        if not table.concerns_the_run and not any(map(table.find, paths)):
            raise ValueError(
                f"{path} names none of these images (it needs path and label): {lines}"
            )
        warnings.warn(f"{path}: passing over paths of no image in this run: {lines}", stacklevel=1)


def _answers_in(table: Table, meaning: Meaning) -> dict[int, Answer]:
    """All faulty lines are counted in one error."""
    answers: dict[int, Answer] = {}
    faults = []
    for match in table.matches:
        if fault := match.fault or _take(answers, table, match, meaning):
            faults.append(f"line {match.line}: {fault}")
    if faults:
        raise ValueError(_some(faults))
    return answers


def _take(answers: dict[int, Answer], table: Table, match: Match, meaning: Meaning) -> str | None:
    """Add the row's answer, or say what is wrong with it."""
    entry = match.entry
    if not entry.label or not match.indices:
        return None
    if meaning(entry.label) is None and not table.source.is_found:
        return f"{entry.label!r} is not one of the classes, nor {NO_CLASS_CELL}"
    if answer := _answer(meaning(entry.label), entry.audit):
        for index in match.indices:
            earlier = answers.get(index, answer)
            if earlier.cell != answer.cell:
                line = next(m.line for m in table.by_photo[index] if m.entry.label)
                return f"{entry.path!r} has another label on line {line}: keep one"
            answers[index] = answer._replace(audit=answer.audit or earlier.audit)
    return None


def _answer(cell: str | None, audit: bool = False) -> Answer | None:
    """None for a class that is unknown or was removed."""
    if cell == CANT_TELL_CELL:
        return Answer(None, audit, unsure=True)
    return Answer(None if cell == NO_CLASS_CELL else cell, audit) if cell else None


def _add(labels: Labels, source: Path, answers: Mapping[int, Answer]) -> None:
    labels.sources += [source] if answers else []
    for index, answer in answers.items():
        earlier = labels.answers.pop(index, answer)
        labels.unsure.discard(index)
        if not answer.unsure:
            labels.answers[index] = answer._replace(audit=answer.audit or earlier.audit)
        elif answer.audit:  # elsewhere it is only a skip
            labels.unsure.add(index)


def _add_other_rows(labels: Labels, table: Table, meaning: Meaning) -> None:
    """Questions, and answers whose photo is gone or has changed."""
    for match in table.matches:
        entry = match.entry
        answer = _answer(meaning(entry.label), entry.audit) if entry.label else None
        labels.listed.update(match.indices)
        labels.asked.update(match.indices if entry.audit else ())
        if entry.label and not (answer and match.indices):
            labels.elsewhere.add(os.path.basename(entry.path) if entry.is_typed else entry.hash)
        if answer and not answer.unsure and not match.indices:
            readable = filter(labels.photos.hash, match.at_path)
            labels.to_confirm |= dict.fromkeys(readable, answer._replace(audit=False))


def _some(items: Sequence[str]) -> str:
    more = f"; and {len(items) - SHOWN:,} more" if len(items) > SHOWN else ""
    return "; ".join(items[:SHOWN]) + more
