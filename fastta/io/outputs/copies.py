"""All writing of photos: copying, linking, moving and deleting. No file is ever overwritten."""

import errno
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from reflink_copy import reflink

from fastta.io.outputs.guard import blaming, drafting


def check_room(originals: Iterable[Path], folder: Path, *, link: bool) -> None:
    """Raise an OSError unless `folder` can take copies of all these."""
    by_drive = defaultdict(list)
    for original in originals:
        by_drive[original.stat().st_dev].append(original)
    needed = 0
    for files in by_drive.values():
        with drafting(folder / files[0].name) as trial:
            if not _share_bytes(files[0], trial, link):
                needed += sum(file.stat().st_size for file in files)
    space = shutil.disk_usage(folder)
    if space.total and needed > space.free:  # some network drives give no sizes
        raise OSError(
            errno.ENOSPC,
            f"the copies need {needed / 1e6:,.1f} MB, and {space.free / 1e6:,.1f} MB are free: "
            "make room, sort to another drive, or give --link to sort within the photos' drive",
            str(folder),
        )


def copy_photo(original: Path, target: Path, *, link: bool = False) -> None:
    """A clone where the drive can make one. With `link`, a hard link where it can."""
    with _new_file(target) as draft:
        _duplicate(original, draft, link)


def write_photo(content: bytes, target: Path) -> None:
    with _new_file(target) as draft:
        draft.write_bytes(content)


def separate_from_original(file: Path) -> None:
    """Turn a hard link into a copy, so that editing it no longer changes the original."""
    with drafting(file) as draft, blaming(file):
        _duplicate(file, draft, link=False)
        draft.replace(file)


def move_photo(file: Path, target: Path) -> None:
    target.touch(exist_ok=False)  # claims the name, which a rename would not check
    try:
        file.replace(target)
    except OSError:
        target.unlink()
        raise


def delete_photo(file: Path) -> None:
    """Only for a copy whose caller has just seen that the same photo is elsewhere too."""
    file.unlink(missing_ok=True)


@contextmanager
def _new_file(target: Path) -> Iterator[Path]:
    """A draft to fill, which then becomes `target`. A FileExistsError if that name is taken."""
    with drafting(target) as draft, blaming(target):
        yield draft
        move_photo(draft, target)


def _duplicate(original: Path, draft: Path, link: bool) -> None:
    if not _share_bytes(original, draft, link):
        shutil.copyfile(original, draft)
    if not draft.samefile(original):
        with suppress(OSError):  # some network drives keep no times
            times = original.stat()
            os.utime(draft, ns=(times.st_atime_ns, times.st_mtime_ns))


def _share_bytes(original: Path, new: Path, link: bool) -> bool:
    """Whether `new` could be made without taking space."""
    for share in (os.link, reflink) if link else (reflink,):
        with suppress(OSError):  # another drive, or a file system that can't
            share(original.resolve(), new)
            return True
    return False
