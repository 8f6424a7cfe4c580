"""Answers that a folder's own file takes over from other files, so that they move with it.

No row is taken out of the other files, since a copy of its photo may still need it.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fastta.io.classes import class_key
from fastta.io.labels.disk import DiskFile, Reading
from fastta.io.labels.entries import Edit, Entry
from fastta.io.labels.history import Past
from fastta.io.labels.photos import home_of, path_from
from fastta.io.labels.reading import changes_in
from fastta.io.labels.sheet import unguarded
from fastta.io.labels.table import Match, Table


@dataclass
class Offer:
    """A row of another file."""

    giver: Reading
    match: Match

    @property
    def time(self) -> float:
        return self.giver.past.time_of(self.match.entry.hash)

    @cached_property
    def photo(self) -> str | None:
        """Its file, be that in this run or not."""
        table, indices = self.giver.table, self.match.indices or self.match.at_path
        return table.photos.file(indices[0]) if indices else table.file_outside(self.match)


def take_over(
    own: dict[DiskFile, Reading],
    others: Sequence[Reading],
    offers: Iterable[Offer],
    homes: Sequence[str],
) -> dict[Path, Path]:
    """Add to `own` what is new to them and to `others`. Returns, by each giver, who took."""
    news = [o for o in offers if all(_is_news(o, known) for known in (*own.values(), *others))]
    pasts = {offer.giver.table: offer.giver.past for offer in news}.values()
    edits: dict[DiskFile, dict[object, Edit]] = {file: {} for file in own}
    takers = {}
    for offer in sorted(news, key=lambda offer: offer.time):  # of two, the later stays
        for file, edit in _edits_for(offer, own, homes, pasts):
            assert edit.entry is not None
            edits[file][edit.entry.path, edit.entry.hash] = edit
            for change in _class_changes(offer, own[file].table):
                edits[file][change] = Edit([], change)
            takers[offer.giver.table.source.path] = file.path
    for file in filter(edits.get, own):
        table = own[file].table.with_edits(list(edits[file].values()))
        own[file] = replace(own[file], table=table, differs=True)
    return takers


def _edits_for(
    offer: Offer, own: Mapping[DiskFile, Reading], homes: Sequence[str], pasts: Collection[Past]
) -> Iterator[tuple[DiskFile, Edit]]:
    """`pasts` are those of all the files that have news."""
    entry, photo = offer.match.entry, offer.photo
    home = photo and home_of(photo, homes)
    if not photo or not home:
        return
    index = next(iter(offer.match.indices or offer.match.at_path), -1)
    held = [(f, match) for f, known in own.items() for match in known.table.by_photo.get(index, ())]
    for file, match in held:  # the photo has been away, and got another answer there
        if not match.entry.label or any(past.has_withdrawn(match.entry) for past in pasts):
            yield file, Edit([match.row], entry.for_another_row(match.entry.path))
    if not held:
        file = next(file for file in own if file.source.home == home)
        yield file, Edit([], entry.for_another_row(path_from(file.source.folder, photo)))


def _is_news(offer: Offer, known: Reading) -> bool:
    """What was taken over once is not taken again, so that it can be changed or taken back."""
    photo = None if offer.giver.table.sheet.version else offer.photo  # only its path is certain
    if photo and path_from(known.table.source.folder, photo) in known.past.paths:
        return False
    return offer.time > known.past.time_of(offer.match.entry.hash)


def _class_changes(offer: Offer, taker: Table) -> list[Entry]:
    """An empty file takes them all, and another only the new class that the answer needs."""
    changes, has = changes_in(offer.giver.table), changes_in(taker)
    if not taker.entries:
        return list(changes.entries())
    label = class_key(unguarded(offer.match.entry.label))
    needed = {name for name in changes.new.keys() - has.new.keys() if class_key(name) == label}
    return [change for change in changes.entries() if change.label in needed]
