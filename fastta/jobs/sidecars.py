"""`--xmp`: a job's rows as keywords beside the photos."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from fastta.io.classes import class_key
from fastta.io.rows import Row
from fastta.io.xmp import Change, Written, write_sidecars
from fastta.jobs.defaults import FEWEST_FOR_CUTOFFS

if TYPE_CHECKING:
    from fastta.jobs.folder.labelled import Labelled


def write_tag_sidecars(tags: Iterable[str], rows: Iterable[Row]) -> Written:
    """A handful of photos can't undo a folder's tags: only an answer then removes one."""
    photos, keys = list(filter(_has_photo, rows)), set(map(class_key, tags))

    def removable(row: Row) -> set[str]:
        if len(photos) >= FEWEST_FOR_CUTOFFS:
            return keys
        return {class_key(tag) for tag, chance in row["probabilities"].items() if chance == 0}

    return write_sidecars("tag", (Change(Path(r["path"]), r["tags"], removable(r)) for r in photos))


def write_label_sidecars(classes: Iterable[str], rows: Iterable[Row]) -> Written:
    labels = ((Path(row["path"]), row["label"]) for row in rows if _has_photo(row))
    keys = set(map(class_key, classes))
    changes = (Change(photo, [] if label is None else [label], keys) for photo, label in labels)
    return write_sidecars("label", changes)


def every_name(labelled: "Labelled") -> list[str]:
    """The classes, and those renamed, merged or removed, whose keywords are now out of date."""
    changes = labelled._given.changes
    return [*labelled.classes, *filter(None, changes.new.values()), *changes.gone]


def _has_photo(row: Row) -> bool:
    """A photo that could not be read keeps the keywords that it has."""
    return not row["error"] and os.path.isfile(row["path"])
