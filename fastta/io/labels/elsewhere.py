"""Answers for a run's photos that lie in none of their folders' own files."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path

from fastta.io.labels.disk import DiskFile
from fastta.io.labels.photos import Photos, folders_around
from fastta.io.labels.reading import changes_in
from fastta.io.labels.table import Match, Source, Table, read_sheet
from fastta.io.labels.takeover import Offer
from fastta.io.labels.user_data import registered_files

FOR_SINGLE_PHOTOS = "photos-labels.csv"  # release 0.2's file if no folder was named


def answers_left_behind(
    photos: Photos, nearby: Container[Path], is_wanted: Callable[[Table], bool]
) -> Iterator[Offer]:
    """From the files of the folders that photos have been moved out of. A copy gets none."""
    for path in registered_files():
        source = Source(path, photos, is_found=True)
        try:
            # Most files are about other classes, and then no photo has to be read.
            if path in nearby or not is_wanted(Table(source, read_sheet(path))):
                continue
            reading = DiskFile(source).read()
        except (OSError, ValueError):  # that is for its own folder's run to report
            continue
        yield from (Offer(reading, m) for m in reading.table.matches if _has_left(reading.table, m))


def answers_of_release_0_2(
    homes: Sequence[str],
    photos: Photos,
    is_wanted: Callable[[Table], bool],
    passed_over: dict[Path, str],
) -> Iterator[Offer]:
    """`passed_over` gets a sentence for each file that can't be used, but may hold some."""
    expected = {FOR_SINGLE_PHOTOS, *(f"{os.path.basename(home)}-labels.csv" for home in homes)}
    for source in _sources_of_release_0_2(homes, photos):
        path = source.path
        try:
            sheet = read_sheet(path)
            if sheet.holds_results or not (path.name in expected or sheet.has("labelled_by")):
                continue
            reading = DiskFile(source).read()
            changes_in(reading.table)
        except (OSError, ValueError) as error:
            if path.name in expected:
                passed_over[path] = f"A file that may hold your answers is not used: {error}."
            continue
        if reading.table.concerns_the_run:
            if is_wanted(reading.table):
                yield from (Offer(reading, match) for match in reading.table.matches)
        elif Table(Source(path, photos), sheet).concerns_the_run:
            passed_over[path] = (
                f"{path} is not used, since its paths do not lead here. If it has the answers for "
                "these photos from before a move, give it as --labels."
            )


def _has_left(table: Table, match: Match) -> bool:
    """Whether the row's photo is in this run, and no longer at the row's path."""
    return bool(match.indices) and Photos([table.file_outside(match)]).hash(0) != match.entry.hash


def _sources_of_release_0_2(homes: Sequence[str], photos: Photos) -> Iterator[Source]:
    """Oldest first.

    That release kept NAME-labels.csv in the working folder, where all folders of that name shared
    it. So a file belongs to a folder only if it lies in it or beside it.
    """
    owners: dict[Path, str | None] = {Path(FOR_SINGLE_PHOTOS).absolute(): None}
    for folder in folders_around(map(Path, (*photos.folders, *homes))):
        name = f"{folder.name}-labels.csv"
        owners.setdefault(Path(name).absolute(), None)
        owners |= {folder.parent / name: str(folder), folder / name: str(folder)}
    for path in sorted(filter(os.path.isfile, owners), key=os.path.getmtime):
        yield Source(path, photos, is_found=True, home=owners[path])
