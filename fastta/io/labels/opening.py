"""From what the user named to all of a run's labels, to read or to add answers to."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fastta.core.words import counted, some_of
from fastta.io.classes import ClassList
from fastta.io.labels.class_changes import ClassChanges
from fastta.io.labels.class_folders import read_class_folders
from fastta.io.labels.disk import DiskFile
from fastta.io.labels.finding import OwnFiles, find_own_files
from fastta.io.labels.outdated import without_outdated
from fastta.io.labels.photos import Photos
from fastta.io.labels.reading import Labels, changes_in, labels_in, report_unused
from fastta.io.labels.table import Source
from fastta.io.labels.writing import LabelsFile, restoration_notices
from fastta.io.outputs.locks import sole_writer

StrPath = str | os.PathLike[str]

WITHOUT_OWN = "none"  # in place of a file: do without the folder's own answers


def read_labels(
    named: Iterable[StrPath],
    photos: Photos,
    classes: ClassList,
    inputs: Iterable[StrPath] | None = None,
) -> Labels:
    """The labels in these files and folders of class folders. It changes none of them.

    With `inputs`, the paths that the photos were given by, the folders' own answers count too.
    They overrule class folders, and each named file overrules all that comes before it.
    """
    named = list(named)
    own = OwnFiles()
    if inputs is not None and WITHOUT_OWN not in named:
        own = find_own_files(inputs, photos, classes)
    paths = [path for path in named if path != WITHOUT_OWN]
    files = [DiskFile(Source(path, photos)) for path in paths if not os.path.isdir(path)]
    real_paths = {file.path.resolve() for file in files}
    readings = {f: r for f, r in own.readings.items() if f.path.resolve() not in real_paths}
    found, in_files = [*readings.values(), *own.others], {file: file.read() for file in files}
    changes = ClassChanges()
    for reading in (readings | in_files).values():
        changes |= changes_in(reading.table)
    folders = [read_class_folders(p, photos, classes, changes) for p in paths if os.path.isdir(p)]
    readings |= {file: without_outdated(r, found, folders) for file, r in in_files.items()}
    tables = [reading.table for reading in readings.values()]

    labels = labels_in(photos, classes, tables, folders)
    for reading in readings.values():
        report_unused(reading.table, labels)
    for reading in (*readings.values(), *own.others):  # results need not keep what was taken back
        labels.elsewhere.update(content_hash for content_hash, _ in reading.past.withdrawn)
    written = filter(Path.exists, labels.sources)
    labels.sources = list(dict.fromkeys([*own.taken_over, *written]))
    own_labels = labels_in(photos, classes, [table for table in tables if table.source.is_found])
    doubts = [*_overruled(own_labels, labels), *_unconfirmed(labels)]
    unused = [said for path, said in own.passed_over.items() if path.resolve() not in real_paths]
    for notice in [*unused, *restoration_notices(readings), *doubts]:
        warnings.warn(notice, stacklevel=2)
    return labels


@contextmanager
def open_labels(
    named: StrPath | None, inputs: Sequence[StrPath], photos: Photos, classes: ClassList
) -> Iterator[LabelsFile]:
    """The named file, or else the folders' own, kept from other commands.

    If a folder of class folders is named, its labels lie under the answers.
    """
    if named == WITHOUT_OWN:
        raise ValueError("answers need a file: to start afresh, give --labels a new file's name")
    if named is not None and not os.path.isdir(named):
        with sole_writer(named):
            yield LabelsFile(named, photos, classes)
        return
    with ExitStack() as locks:
        for path in {f.path for f in find_own_files(inputs, photos, classes).readings}:
            path.parent.mkdir(parents=True, exist_ok=True)
            locks.enter_context(sole_writer(path))
        own = find_own_files(inputs, photos, classes)  # again, now that nobody else can write
        changes = labels_in(photos, classes, [r.table for r in own.readings.values()]).changes
        folders = [read_class_folders(named, photos, classes, changes)] if named else []
        file = LabelsFile(own.readings, photos, classes, folders)
        file.notices += own.passed_over.values()
        file.notices += [
            f"Your answers for these photos in {old} have been copied to {new}, which is used "
            "from now on."
            for old, new in own.taken_over.items()
        ]
        yield file


def _overruled(own: Labels, labels: Labels) -> list[str]:
    meaning = labels.changes.meanings(labels.classes)
    names = [
        labels.photos.names[index]
        for index, answer in own.answers.items()
        if index in labels.answers and labels.answers[index].cell != meaning(answer.cell)
    ]
    said = f"the labels that you named overrule your answers from review for {some_of(names)}"
    return [said] if names else []


def _unconfirmed(labels: Labels) -> list[str]:
    names = [labels.photos.names[index] for index in sorted(labels.to_confirm)]
    said = (
        f"not using the labels of {counted(len(names), 'photo')} whose content has changed: "
        f"{some_of(names)}. Confirm them in fastta review, or empty their rows' photo_hash"
    )
    return [said] if names else []
