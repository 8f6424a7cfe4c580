"""A file is replaced only if fastta wrote it, and nothing that a user put there would be lost."""

import errno
import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from fastta.io.outputs.locks import sole_writer

# Looks at a file that is not empty, and says what replacing it would lose, or None for nothing.
# Its words follow the file's name, as in "holds 3 labels of yours".
LossCheck = Callable[[Path], str | None]
Input = str | os.PathLike[str] | int  # a name that may be a file's, or a file descriptor


def nothing_lost(path: Path) -> None:
    """For fastta's own bookkeeping, and for a caller who insists."""


class Output:
    """One file to write. A pipe or a device is simply written to."""

    def __init__(self, path: str | os.PathLike[str], loss: LossCheck) -> None:
        self.path, self._loss = Path(path), loss
        self._known_safe: tuple[int, ...] | None = None  # the version last checked or written

    def check(self) -> None:
        """Raise a FileExistsError that says why, if the file must not be replaced."""
        version = self._version()
        if version not in (None, self._known_safe) and (loss := self._loss(self.path)):
            raise FileExistsError(
                f"{self.path} {loss}: write to another file, or give --overwrite to replace it"
            )
        self._known_safe = version

    def write(self, content: bytes) -> None:
        """Replace the file in one move, after all of `content` is on the disk."""
        if self.is_stream:
            self.append(content)
            return
        try:
            self.check()
        except FileExistsError:
            beside = self._free_name()
            Output(beside, self._loss).write(content)
            raise FileExistsError(
                f"{self.path} {self._loss(self.path)}, so it stays as it is: "
                f"the new file is {beside}"
            ) from None
        target = self.path.resolve()
        with drafting(target) as draft, blaming(self.path):
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):  # a new file, or a drive that keeps no permissions
                shutil.copymode(target, draft)
            draft.replace(target)
        self._known_safe = self._version()

    def append(self, content: bytes, *, durable: bool = False) -> None:
        """Add all of `content`, or none. With `durable` it outlasts a power cut."""
        before = self._version()
        with blaming(self.path), self.path.open("ab", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            try:
                while content:
                    content = content[file.write(content) :]
                if durable:
                    os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(size)
                raise
        if before in (None, self._known_safe):
            self._known_safe = self._version()

    def open_stream(self) -> TextIO:
        """For a pipe, whose reader would take each closing for the end."""
        assert self.is_stream
        return self.path.open("w", encoding="utf-8", errors="surrogateescape")

    @property
    def is_stream(self) -> bool:
        return self.path.exists() and not self.path.is_file() and not self.path.is_dir()

    def _version(self) -> tuple[int, ...] | None:
        """None if there is nothing to lose."""
        status = self.path.stat() if self.path.is_file() else None
        if status is None or not status.st_size:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _free_name(self) -> Path:
        names = (self.path.with_stem(f"{self.path.stem}-{n}") for n in itertools.count(2))
        return next(name for name in names if not os.path.lexists(name))


@contextmanager
def claim_output(
    path: str | os.PathLike[str],
    loss: LossCheck,
    *,
    overwrite: bool = False,
    inputs: Iterable[Input] = (),
) -> Iterator[Output]:
    """A command's output, checked before the work starts and kept from other commands."""
    output = Output(path, nothing_lost if overwrite else loss)
    if not output.is_stream:
        _check_writable(output.path)
    if not overwrite and output.path.is_file():
        status = output.path.stat()
        if any(os.path.exists(i) and os.path.samestat(os.stat(i), status) for i in inputs):
            raise FileExistsError(f"writing {path} would overwrite an input of this run")
    with sole_writer(path):
        output.check()
        yield output


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """A free name beside `target`, to fill and then rename. It is gone after the block."""
    draft = target.with_name(f".fastta-{uuid.uuid4().hex}.tmp")
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """A full disk's error names no file, or else a draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _check_writable(path: Path) -> None:
    if path.is_dir():
        raise OSError(errno.EISDIR, "needs to be a file, and is a folder", str(path))
    if not path.parent.is_dir():
        raise OSError(errno.ENOENT, f"the folder {path.parent} does not exist", str(path))
    with blaming(path):
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
