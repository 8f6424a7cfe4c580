"""A folder's own labels file: where it is kept, and how it is found from anywhere."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fastta.io.classes import ClassList, class_key
from fastta.io.labels.class_changes import CANT_TELL_CELL, NO_CLASS_CELL
from fastta.io.labels.disk import DiskFile, Reading
from fastta.io.labels.elsewhere import answers_left_behind, answers_of_release_0_2
from fastta.io.labels.photos import Photos, common_folder, folders_around, home_of
from fastta.io.labels.reading import changes_in
from fastta.io.labels.table import Source, Table, read_sheet
from fastta.io.labels.takeover import Offer, take_over
from fastta.io.labels.user_data import data_folder, name_for, register

OWN_NAME = "fastta-labels.csv"
OWN_NAMES = re.compile(r"fastta-labels(-\d+)?\.csv")  # numbered for further sets of classes


@dataclass
class OwnFiles:
    readings: dict[DiskFile, Reading] = field(default_factory=dict)  # some may not exist yet
    others: list[Reading] = field(default_factory=list)  # nearby, with no answers for the run now
    taken_over: dict[Path, Path] = field(default_factory=dict)  # by the file that gave answers
    passed_over: dict[Path, str] = field(default_factory=dict)  # a sentence for each file


def find_own_files(
    inputs: Iterable[str | os.PathLike[str]], photos: Photos, classes: ClassList
) -> OwnFiles:
    """The files with answers for `photos`, and one for each folder among `inputs` to write to.

    It writes to none of them.
    """
    folders = list(dict.fromkeys(os.path.abspath(path) for path in inputs if os.path.isdir(path)))
    homes = _homes(folders, photos)
    own, offers = OwnFiles(), []

    def is_used(table: Table) -> bool:
        path = table.source.path
        if not (fits := _is_about(classes, table)):
            own.passed_over[path] = f"{path} is not used: it is about other classes."
        return fits

    nearby = list(_sources(homes, photos))
    for source in nearby:
        file = DiskFile(source)
        reading = file.read()
        is_shelved = Path(source.folder).parent == _shelf()
        register(source.path)
        if not (source.home or reading.table.concerns_the_run):
            own.others += [reading] if _is_about(classes, reading.table) else []
        elif not is_used(reading.table):
            continue
        elif _is_writable(source.folder) and (source.home or not is_shelved):
            own.readings[file] = reading
        else:
            offers += [Offer(reading, match) for match in reading.table.matches]
    for home in homes:
        if all(file.source.home != home for file in own.readings):
            file = DiskFile(Source(_free_name(home), photos, is_found=True, home=home))
            own.readings[file] = file.blank()

    read = {source.path.resolve() for source in nearby}
    offers += answers_of_release_0_2(homes, photos, is_used, own.passed_over)
    offers += answers_left_behind(photos, read, lambda table: _is_about(classes, table))
    own.taken_over = take_over(own.readings, own.others, offers, homes)
    return own


def _homes(folders: Sequence[str], photos: Photos) -> list[str]:
    """The folders that were named, and the common folder of any photos that lie outside them."""
    others = [f for f in photos.folders if not home_of(os.path.join(f, ""), folders)]
    common = [common_folder(others) or os.getcwd()] if others else []
    return list({os.path.realpath(home): home for home in (*folders, *common)}.values())


def _sources(homes: Sequence[str], photos: Photos) -> Iterator[Source]:
    """The files in and around the photos' folders, outer ones first, then those kept elsewhere.

    Later ones win, and a stand-in has the answers given since its folder could last be written.
    """
    real_homes = {os.path.realpath(home): home for home in homes}
    stand_ins = {_stand_in(home): home for home in homes}
    read_only = [home for home in homes if not _is_writable(home)]
    for folder in folders_around(Path(f).resolve() for f in (*photos.folders, *homes)):
        home = real_homes.get(str(folder))
        for file in _own_files_in(Path(home or folder)):
            yield Source(file, photos, is_found=True, home=home)
    for folder in sorted(_shelf().glob("*")):
        for file in _own_files_in(folder):
            if folder in stand_ins:
                yield Source(file, photos, is_found=True, home=stand_ins[folder])
            elif photo := _shared_photo(file, photos):  # its folder has moved, or lies around this
                yield Source(file, photos, is_found=True, home=home_of(photo, read_only))


def _own_files_in(folder: Path) -> list[Path]:
    files = (file for file in folder.glob("fastta-labels*") if OWN_NAMES.fullmatch(file.name))
    return sorted(file for file in files if file.is_file())


def _shelf() -> Path:
    return data_folder("labels")


def _stand_in(home: str) -> Path:
    """Where the file of a read-only folder is kept."""
    return _shelf() / name_for(home)


def _is_writable(folder: str) -> bool:
    return os.access(folder, os.W_OK)


def _shared_photo(file: Path, photos: Photos) -> str | None:
    """A photo with the name and content of one in the file. Most files cost no photo's reading."""
    try:
        table = Table(Source(file, photos), read_sheet(file))
    except (OSError, ValueError):  # that is for its own folder's run to report
        return None
    for _, entry in table.entries:
        for index in photos.named(os.path.basename(entry.path)) if entry.hash else ():
            if photos.hash(index) == entry.hash:
                return photos.file(index)
    return None


def _is_about(classes: ClassList, table: Table) -> bool:
    """One folder may be labelled by animal and, another day, by weather."""
    changes, listed = changes_in(table), classes.indices_by_key()
    added = {name for name, old in changes.new.items() if class_key(old or name) not in listed}
    try:
        meaning = changes.meanings(changes.applied_to(classes))
    except ValueError:
        return False
    said = {meaning(e.label) for _, e in table.entries if e.label and not e.class_change}
    said -= {NO_CLASS_CELL, CANT_TELL_CELL, *added}
    return said != {None}


def _free_name(home: str) -> Path:
    first = (Path(home) if _is_writable(home) else _stand_in(home)) / OWN_NAME
    numbered = (first.with_stem(f"{first.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([first], numbered) if not name.exists())
