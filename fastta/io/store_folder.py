"""The feature store's folder: where it is, what it holds, and its size limit."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

import platformdirs

from fastta.io.outputs import Output, nothing_lost

GIGABYTE = 10**9
DEFAULT_LIMIT = 20 * GIGABYTE
# Listing a large store takes a while, so a process does that once for each such share of the limit.
_SHARE_BETWEEN_TRIMS = 0.02
_OURS = re.compile(r"(notes|[0-9a-f]{24})/[0-9a-f]{24,32}\.safetensors")

_untrimmed: dict[Path, float] = {}  # bytes written to each store since it was last trimmed


def default_folder() -> Path:
    """Where features are kept unless the user says otherwise."""
    return Path(os.environ.get("FASTTA_STORE") or platformdirs.user_cache_path("fastta"))


def size_limit(folder: Path) -> int:
    with suppress(OSError, ValueError):
        return int((folder / "features" / "limit").read_text())
    return DEFAULT_LIMIT


def set_size_limit(folder: Path, limit: int) -> None:
    (folder / "features").mkdir(parents=True, exist_ok=True)
    Output(folder / "features" / "limit", nothing_lost).write(f"{limit}\n".encode())


def stored_files(folder: Path) -> dict[Path, int]:
    """The store's own files and their sizes, the longest unused first."""
    statuses = {}
    for file in folder.glob("features/*/*.safetensors"):
        if _OURS.fullmatch(f"{file.parent.name}/{file.name}"):
            with suppress(OSError):  # another process has just deleted it
                statuses[file] = file.stat()
    return {f: statuses[f].st_size for f in sorted(statuses, key=lambda f: statuses[f].st_mtime_ns)}


def trim(folder: Path, limit: int) -> None:
    """Delete the longest unused files until the rest fit `limit`."""
    files = stored_files(folder)
    excess = sum(files.values()) - limit
    for file, size in files.items():
        if excess <= 0:
            break
        file.unlink(missing_ok=True)
        excess -= size


def note_use(file: Path) -> None:
    with suppress(OSError):  # a store can be read-only
        os.utime(file)


def note_growth(folder: Path, size: int) -> None:
    limit = size_limit(folder)
    _untrimmed[folder] = _untrimmed.get(folder, math.inf) + size
    if _untrimmed[folder] >= _SHARE_BETWEEN_TRIMS * limit:
        _untrimmed[folder] = 0
        with suppress(OSError):  # other users' files
            trim(folder, limit)
