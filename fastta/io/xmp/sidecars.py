"""Finding each photo's sidecar, and bringing it up to date. Photos are only read."""

import errno
import functools
import os
import stat
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fastta.core.words import counted, describe
from fastta.io.outputs import claim_output
from fastta.io.xmp.embedded import embedded_packet, inherit_keywords
from fastta.io.xmp.keywords import Job, Keywords
from fastta.io.xmp.packet import Packet

SUFFIX = ".xmp"
FAILURES_SHOWN = 5


class Change(NamedTuple):
    """What a run says about one photo."""

    photo: Path
    wanted: Sequence[str]
    removable: Container[str]  # the `class_key` of each keyword that goes if it is not wanted


@dataclass
class Written:
    """What became of a run's sidecars."""

    changed: int = 0
    unchanged: int = 0
    left_out: int = 0  # keywords that the user had deleted
    failed: list[str] = field(default_factory=list)  # each names a sidecar, and says why

    @property
    def summary(self) -> str:
        rest = f", and found {self.unchanged:,} up to date" if self.unchanged else ""
        lines = [f"Wrote {counted(self.changed, 'XMP sidecar')}{rest}."]
        if self.left_out:
            lines.append(f"Did not put back {counted(self.left_out, 'keyword')} that you removed.")
        if self.failed:
            lines.append(f"Could not write {counted(len(self.failed), 'sidecar')}, left untouched:")
            lines += [f"  {failure}" for failure in self.failed[:FAILURES_SHOWN]]
        if len(self.failed) > FAILURES_SHOWN:
            lines.append(f"  and {len(self.failed) - FAILURES_SHOWN:,} more")
        return "\n".join(lines)


def write_sidecars(job: Job, changes: Iterable[Change]) -> Written:
    """Give each photo its keywords, and take back only those that `job` gave it before.

    A sidecar that can't be read or written is reported, and the others are still written.
    """
    written, files_in = Written(), functools.cache(_files_by_stem)
    for photo, wanted, removable in changes:
        sidecar = photo.with_name(photo.name + SUFFIX)
        try:
            sidecar, start = _sidecar_of(photo, files_in(photo.parent))
            before = _content_of(sidecar)
            if not (wanted or before):
                continue
            packet = Packet(before) if before else _first_packet(photo, start)
            if wanted and start.exists():
                inherit_keywords(packet, photo)
            held = Keywords(packet, job)
            written.left_out += len(held.update(wanted, removable))
            if before and not held.has_changed:
                written.unchanged += 1
            else:
                _replace(sidecar, before, packet.content())
                if not before:
                    _keep_as_private_as(photo, sidecar)
                written.changed += 1
        except (OSError, ValueError) as error:
            written.failed.append(f"{sidecar}: {describe(error).removeprefix(f'{sidecar}: ')}")
    return written


def _files_by_stem(folder: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for file in folder.iterdir():
        files[file.stem].append(file)
    return files


def _sidecar_of(photo: Path, files: dict[str, list[Path]]) -> tuple[Path, Path]:
    """The file to write, and the one whose content it starts from, if that exists.

    a.jpg.xmp is what all programs read, but it would hide an a.xmp from them. So that one is used
    if it exists. Where it may be another file's, such as a.raw's, it is copied instead.
    For a.jpg.webp that name is a.jpg.xmp, which is not used at all if there is an a.jpg.
    """

    def existing(stem: str) -> Path | None:
        return next((f for f in files.get(stem, ()) if f.suffix.lower() == SUFFIX), None)

    if long := existing(photo.name):
        return long, long
    long, short = photo.with_name(photo.name + SUFFIX), existing(photo.stem)
    if photo.with_suffix("").is_file():
        return long, long
    if short and {*files[photo.stem]} == {photo, short}:
        return short, short
    return long, short or long


def _first_packet(photo: Path, start: Path) -> Packet:
    """A new sidecar begins with all that photo programs have been reading until now."""
    try:
        content = _content_of(start)
        return Packet(content) if content else embedded_packet(photo)
    except ValueError as error:
        raise ValueError(f"it has to start from {start.name}, but {error}") from None


def _content_of(sidecar: Path) -> bytes:
    if os.path.lexists(sidecar) and not sidecar.is_file():
        raise ValueError("it is no plain file")
    return sidecar.read_bytes() if sidecar.exists() else b""


def _replace(sidecar: Path, before: bytes, content: bytes) -> None:
    def loss(path: Path) -> str | None:
        if path.read_bytes() != before:
            raise ValueError("another program changed it just now: run fastta again")
        return None

    if any(folder.suffix.lower() == ".photoslibrary" for folder in sidecar.resolve().parents):
        raise ValueError("only Apple Photos may write inside its library")
    if sidecar.exists() and not os.access(sidecar, os.W_OK):  # a rename would not ask
        raise PermissionError(errno.EACCES, "it is read-only")
    with claim_output(sidecar, loss) as output:
        output.write(content)


def _keep_as_private_as(photo: Path, sidecar: Path) -> None:
    """A new sidecar repeats what the photo says about itself, such as where it was taken."""
    with suppress(OSError):  # a drive that keeps no permissions
        unreadable = ~photo.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH)
        sidecar.chmod(sidecar.stat().st_mode & ~unreadable)
