"""Answers that a folder's new labels file takes over, from files that can't move with it."""

from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from fastta.io.labels.disk import DiskFile
from fastta.io.labels.entries import Entry
from fastta.io.labels.photos import Photos, home_of, path_from
from fastta.io.labels.reading import changes_in
from fastta.io.labels.table import Source, Table


def files_of_release_0_2(
    folders: Sequence[str], photos: Photos, passed_over: list[str]
) -> Iterator[Table]:
    """Those with answers for `photos`, oldest first. `passed_over` gets what can't be read.

    That release kept NAME-labels.csv in the working folder, where all folders of that name shared
    it. So a file belongs to a folder only if it lies in it or beside it.
    """
    names = [f"{Path(folder).name}-labels.csv" for folder in folders or ["photos"]]
    homes: dict[Path, str | None] = dict.fromkeys(Path(name).absolute() for name in names)
    for folder, name in zip(folders, names, strict=False):
        homes |= {Path(folder).parent / name: folder, Path(folder, name): folder}
    for file in sorted(filter(Path.is_file, homes), key=lambda file: file.stat().st_mtime):
        try:
            table = DiskFile(Source(file, photos, is_found=True, home=homes[file])).read().table
            changes_in(table)
        except (OSError, ValueError) as error:
            passed_over.append(f"A file that may hold your answers is not used: {error}.")
            continue
        if table.concerns_the_run and not table.sheet.holds_results:
            yield table


def entries_to_take_over(
    table: Table, successor: Source, homes: Sequence[str], answered: Container[int]
) -> list[Entry]:
    """What `table` says about the photos that belong to `successor`, in this run or not."""
    entries = []
    for match in table.matches:
        indices = match.indices or match.at_path
        if any(index in answered for index in indices):
            continue
        photo = table.photos.file(indices[0]) if indices else table.file_outside(match)
        if photo and home_of(photo, homes) == successor.home:
            entries.append(match.entry._replace(path=path_from(successor.folder, photo)))
    return [*entries, *changes_in(table).entries()] if entries else []
