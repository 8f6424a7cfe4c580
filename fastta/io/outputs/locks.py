"""One writer for a file at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock


@contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Refuse to go on if another command writes `path`. The system frees a killed one's lock."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        yield
        return
    target = Path(path).resolve()
    lock = filelock.FileLock(target.with_name(f".{target.name[:100]}.lock"), thread_local=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another fastta command is writing {path}: wait for it to end") from None
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield
    finally:
        if os.name != "nt":  # while it is held, so that nobody holds a lock on a deleted file
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
