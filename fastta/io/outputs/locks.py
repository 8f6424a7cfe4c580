"""One writer for a file at a time."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

NO_LOCKS = {errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP, errno.ENOSYS}  # common on NFS and SMB
LEASE_SECONDS = 15.0


@contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Refuse to go on if another command writes `path`. A killed command holds nothing."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        yield
        return
    target = Path(path).resolve()
    hidden = target.with_name(f".{target.name[:100]}")
    with ExitStack() as held:
        try:
            if not _take_lock(f"{hidden}.lock", held):
                _take_lease(f"{hidden}.lease", held)
        except filelock.Timeout:
            raise ValueError(
                f"another fastta command is writing {path}: wait for it to end"
            ) from None
        except OSError as error:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        yield


def _take_lock(file: str, held: ExitStack) -> bool:
    """The system's own lock, which ends with its process. False if the drive has none."""
    lock = filelock.FileLock(file, thread_local=False, fallback_to_soft=False)
    try:
        held.enter_context(lock.acquire(blocking=False))
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        _remove(file)
        return False
    if os.name != "nt":  # while it is held, so that nobody holds a lock on a deleted file
        held.callback(_remove, file)
    return True


def _take_lease(file: str, held: ExitStack) -> None:
    """A file that names its process, which keeps renewing it."""
    lease = filelock.SoftFileLease(file, lease_duration=LEASE_SECONDS, thread_local=False)
    # A process of this machine is known at once to be alive or dead. Another's must be watched.
    owner = lease.owner
    is_local = owner is not None and owner.hostname.partition("?")[0] == socket.gethostname()
    held.enter_context(lease.acquire(timeout=LEASE_SECONDS * (0.05 if is_local else 1.2)))


def _remove(file: str) -> None:
    with suppress(FileNotFoundError):
        os.unlink(file)
