"""Which of the files in a folder are a user's images."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

EXTENSIONS = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".apng", ".gif", ".bmp"),
    *(".webp", ".avif", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm", ".heic", ".heif", ".hif"),
}
# What operating systems and file servers keep beside photos: thumbnails, bins and snapshots.
# No plain word belongs here, since `recycle` or `trash` may well be a class.
SIDE_NAMES = {
    *(".ds_store", "__macosx", "network trash folder", "temporary items"),  # macOS
    *("thumbs.db", "desktop.ini", "$recycle.bin", "system volume information"),  # Windows
    *("@eadir", "#recycle", "#snapshot", "@sharebin", "@sharesnap", "@tmp"),  # Synology
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode"),  # QNAP
    *("~snapshot", "~snapshtable", "#snapshots", "@snapshots", "lost+found"),  # other servers
}
NO_CLASS_FOLDER = "_no class"  # where sorting puts the images that got no label
NO_EXTENSION = "no extension"


def find_images(
    paths: Iterable[str | os.PathLike[str]], passed_over: Counter[str] | None = None
) -> Iterator[Path]:
    """Each path in turn, with a folder replaced by the images under it, sorted by name.

    A missing file or a folder that can't be listed comes out too, for `read_image` to report.
    `passed_over` counts the other visible files by their extension, such as ".cr3".
    """
    for path in map(Path, paths):
        if os.path.isdir(path):
            if _is_side_file(path.name):  # a shell's * names these too
                why = "although it is a system's folder of deleted files, snapshots or thumbnails"
                warnings.warn(f"{path} is read because it was named, {why}", stacklevel=1)
            yield from _walk(path, set(), Counter() if passed_over is None else passed_over)
        elif not _is_side_file(path.name):
            yield path


def class_folders(root: str | os.PathLike[str]) -> list[Path]:
    """The visible folders in `root` that can stand for a class, sorted by name."""
    return [path for path in _visible(Path(root)) if path.is_dir() and path.name != NO_CLASS_FOLDER]


def _is_side_file(name: str) -> bool:
    return name.startswith("._") or name.lower() in SIDE_NAMES


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if not (name.startswith(".") or _is_side_file(name))]


def _walk(folder: Path, visited: set[Path], passed_over: Counter[str]) -> Iterator[Path]:
    real = folder.resolve()
    visited.add(real)
    try:
        children = _visible(folder)
    except OSError:
        yield folder
        return
    for child in children:
        if os.path.isdir(child):
            target = child.resolve()
            if target not in visited and target not in real.parents:  # links can form loops
                yield from _walk(child, visited, passed_over)
        elif child.suffix.lower() in EXTENSIONS:
            yield child
        else:
            passed_over[child.suffix.lower() or NO_EXTENSION] += 1
