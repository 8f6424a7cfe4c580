"""A named file overrules other labels, but not with what the user has changed since."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from fastta.io.classes import class_key
from fastta.io.labels.disk import Reading
from fastta.io.labels.entries import NO_CLASS_CELL, Edit, Entry, is_repeated_label
from fastta.io.labels.reading import FolderLabels
from fastta.io.labels.table import Match


def without_outdated(
    named: Reading, own: Sequence[Reading], folders: Sequence[FolderLabels]
) -> Reading:
    """`own` are the folders' own files. A label that was typed after their change still counts."""
    table = named.table
    saved = table.source.path.stat().st_mtime
    labelled = {index for folder in folders for index in folder.names}
    labelled |= {
        i for known in own for m in known.table.matches if m.entry.label for i in m.indices
    }
    as_saved = named.saved.entries if named.saved and labelled else ()  # before any move
    from_folders = {(e.hash, e.label) for e in as_saved if _is_said_by_path(e, folders)}

    def is_outdated(match: Match) -> bool:
        entry, is_repeat = match.entry, is_repeated_label(table.sheet, match.row)
        is_from_folder = is_repeat and (entry.hash, entry.label) in from_folders
        if is_from_folder and labelled.intersection(match.indices):
            return True
        changes = (known.past for known in own if known.past.has_withdrawn(entry))
        return any(is_repeat or past.time_of(entry.hash) > saved for past in changes)

    outdated = [Edit([m.row], None) for m in table.matches if m.entry.label and is_outdated(m)]
    return replace(named, table=table.with_edits(outdated))


def _is_said_by_path(entry: Entry, folders: Sequence[FolderLabels]) -> bool:
    """Whether the photo lay in the folder of the class that it is labelled with."""
    by_folders = (folder.class_at(entry.path) for folder in folders)
    names = [name or NO_CLASS_CELL for name in by_folders if name is not None]
    return class_key(entry.label) in map(class_key, [*names, PurePath(entry.path).parent.name])
