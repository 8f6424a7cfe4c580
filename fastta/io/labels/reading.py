"""What a labels file says: the answers for photos, and the classes that were added or renamed."""

import functools
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from fastta.io.classes import ClassList, checked_name, class_key
from fastta.io.labels.photos import Photos
from fastta.io.labels.sheet import Sheet, unguarded
from fastta.io.spreadsheet import Row, read_text

NO_CLASS_CELL = "(no class)"
NO_CLASS_WORDS = ("no class", "none")  # unless a class has that name
CLASS_CHANGE = re.compile(r"added|renamed from (.+)", re.IGNORECASE | re.DOTALL)
SHOWN = 5  # faulty lines in one message


class Answer(NamedTuple):
    label: str | None  # None is no class
    audit: bool = False  # final for its photo like any other, but never spread


@dataclass
class Labels:
    photos: Photos
    classes: ClassList  # the given ones, with the file's changes
    answers: dict[int, Answer] = field(default_factory=dict)  # by the photo's index
    rows: dict[int, list[Row]] = field(default_factory=dict)  # of each photo, answered or not
    asked: set[int] = field(default_factory=set)  # the photos of the audit, answered or not
    strangers: list[Row] = field(default_factory=list)  # answers for no photo of this run
    strangers_names: set[str] = field(default_factory=set)

    def covers(self, path: str, label: str | None) -> bool:
        """Whether there is an answer for the photo at `path`: this very label, or with None any."""
        found = self.photos.find(path, [os.getcwd()])
        if not found:
            return label is None and os.path.basename(path) in self.strangers_names
        answer = self.answers.get(found[0])
        if answer is None or label is None:
            return answer is not None
        return class_key(answer.label or NO_CLASS_CELL) == class_key(unguarded(label))


def read_labels(
    paths: Iterable[str | os.PathLike[str]], photos: Photos, classes: ClassList
) -> Labels:
    """The labels of several files. A later file's answer for a photo replaces an earlier one's."""
    merged = Labels(photos, classes)
    sheets = [(path, read_sheet(path)) for path in paths]
    for path, sheet in sheets:
        with naming(path):
            merged.classes = changed_classes(sheet, merged.classes)
    for path, sheet in sheets:
        with naming(path):
            labels = labels_in(sheet, photos, finder(photos, path, sheet), merged.classes)
        report_strangers(path, sheet, labels)
        for index, answer in labels.answers.items():
            audit = answer.audit or merged.answers.get(index, answer).audit
            merged.answers[index] = Answer(answer.label, audit)
        merged.asked |= labels.asked
        merged.strangers_names |= {
            os.path.basename(sheet.cell(r, "path")) for r in labels.strangers
        }
    return merged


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


def folders_of(path: str | os.PathLike[str], sheet: Sheet) -> list[str]:
    """Where the file's paths may start, likeliest first. Results name photos as they were given."""
    folders = [os.path.dirname(os.path.abspath(path)), os.getcwd()]
    return folders[::-1] if sheet.holds_results else folders


def finder(
    photos: Photos, path: str | os.PathLike[str], sheet: Sheet
) -> Callable[[str], list[int]]:
    return functools.cache(functools.partial(photos.find, folders=folders_of(path, sheet)))


def labels_in(
    sheet: Sheet, photos: Photos, find: Callable[[str], list[int]], classes: ClassList
) -> Labels:
    """`classes` already have the sheet's changes. All faulty lines are counted in one error."""
    labels, faults = Labels(photos, classes), []
    class_named = _class_lookup(classes.names, class_changes(sheet))
    for row in sheet.rows:
        try:
            _take(labels, sheet, row, find, class_named)
        except ValueError as error:
            faults.append(f"line {row.line}: {error}")
    if faults:
        raise ValueError(_some(faults))
    return labels


def _take(
    labels: Labels,
    sheet: Sheet,
    row: Row,
    find: Callable[[str], list[int]],
    class_named: Callable[[str], str | None],
) -> None:
    path, typed = sheet.cell(row, "path"), typed_label(sheet, row)
    if not path.strip():
        if typed and not sheet.cell(row, "class_change").strip():
            raise ValueError(f"the label {typed!r} has no path")
        return
    found = find(path)
    if typed and not found:
        labels.strangers.append(row)
    audit = labelled_by(sheet, row) == "audit"
    for index in found:
        labels.rows.setdefault(index, []).append(row)
        if audit:
            labels.asked.add(index)
        if typed:
            answer = Answer(class_named(typed), audit)
            earlier = labels.answers.get(index, answer)
            if earlier.label != answer.label:
                line = next(r.line for r in labels.rows[index] if typed_label(sheet, r))
                raise ValueError(f"{path!r} has another label on line {line}: keep one")
            labels.answers[index] = Answer(answer.label, audit or earlier.audit)


def labelled_by(sheet: Sheet, row: Row) -> str:
    unsaid = "model" if sheet.holds_results else "user"
    return sheet.cell(row, "labelled_by").strip().lower() or unsaid


def typed_label(sheet: Sheet, row: Row) -> str:
    """The label that a person gave in this row, or nothing."""
    if correction := sheet.cell(row, "correction").strip():
        return correction
    label = sheet.cell(row, "label").strip()
    if labelled_by(sheet, row) != "model":
        return label
    likeliest = sheet.cell(row, "top1").strip()
    is_typed_over = likeliest and label != likeliest and class_key(label) != class_key(likeliest)
    return label if is_typed_over else ""


def report_strangers(path: str | os.PathLike[str], sheet: Sheet, labels: Labels) -> None:
    """A deleted photo must not stop a run, but a file that is about other photos does."""
    if not labels.strangers:
        return
    lines = _some([f"line {row.line}: {sheet.cell(row, 'path')!r}" for row in labels.strangers])
    if not labels.rows:
        raise ValueError(f"{path} names none of these images (it needs path and label): {lines}")
    warnings.warn(f"{path}: passing over paths of no image in this run: {lines}", stacklevel=1)


def class_changes(sheet: Sheet) -> dict[str, str | None]:
    """For each class that was renamed its first name, and for each that was added None."""
    changes: dict[str, str | None] = {}
    for row in sheet.rows if sheet.has("class_change") else ():
        if said := sheet.cell(row, "class_change").strip():
            try:
                if not (change := CLASS_CHANGE.fullmatch(said)):
                    raise ValueError(f"{said!r} is neither 'added' nor 'renamed from NAME'")
                changes[new_class_name(unguarded(sheet.cell(row, "label").strip()))] = change[1]
            except ValueError as error:
                raise ValueError(f"line {row.line}: {error}") from None
    return changes


def new_class_name(typed: str) -> str:
    name = checked_name(typed)
    if class_key(name) == NO_CLASS_CELL:
        raise ValueError(f"{NO_CLASS_CELL} can't be the name of a class")
    return name


def changed_classes(sheet: Sheet, given: ClassList) -> ClassList:
    """The given classes in their places, then the added ones. They may have a change already."""
    changes = class_changes(sheet)
    places = given.indices_by_key()
    vacated = {class_key(old) for old in changes.values() if old}
    names = list(given.names)
    for new, old in changes.items():
        is_free = class_key(new) not in places or class_key(new) in vacated
        if old and class_key(old) in places and is_free:
            names[places[class_key(old)]] = new
    keys = set(map(class_key, names))
    if len(keys) < len(places):
        raise ValueError("its renamed classes clash with the class list: two get the same name")
    added = {class_key(new): new for new in changes if class_key(new) not in keys}
    return ClassList((*names, *added.values()), given.descriptions + ((),) * len(added))


def _class_lookup(
    names: Sequence[str], changes: dict[str, str | None]
) -> Callable[[str], str | None]:
    current = {class_key(name): name for name in reversed(names)}
    former = {class_key(old): current.get(class_key(new)) for new, old in changes.items() if old}
    known: dict[str, str | None] = dict.fromkeys((NO_CLASS_CELL, *NO_CLASS_WORDS))
    known |= {key: name for key, name in former.items() if name} | current

    @functools.cache
    def class_named(typed: str) -> str | None:
        for key in (class_key(unguarded(typed)), class_key(typed)):
            if key in known:
                return known[key]
        raise ValueError(f"{typed!r} is not one of the classes, nor {NO_CLASS_CELL}")

    return class_named


def _some(items: Sequence[str]) -> str:
    more = f"; and {len(items) - SHOWN:,} more" if len(items) > SHOWN else ""
    return "; ".join(items[:SHOWN]) + more
