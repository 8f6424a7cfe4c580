"""The `--state` file: a saved Classifier, with what the command has done to it and with it."""

import hashlib
import json
import threading
import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastta.io.outputs import Output
from fastta.jobs.stream.classifier import Classifier

SECONDS_BETWEEN_SAVES = 2.0
WORK_PER_SAVE = 20  # a large state is saved less often, so that saving takes a 20th of the time
MOST_ROWS_REWRITTEN = 500


@dataclass
class Progress:
    """The state file holds the rows or their digest, so they and the cache stay in step."""

    job: str = ""  # a digest of all that the rows depend on
    total: int = 0  # images in the job
    rows: list[str] = field(default_factory=list)  # as JSON, in the order they finished
    taught: dict[str, list[str]] = field(default_factory=dict)  # class -> digests of examples
    calibration: str = ""  # a digest of what `min_similarity` was set from
    precision: str = ""  # of the model that made the rows
    given: str = ""  # a digest of the last --classes and --template
    listed: list[str] | None = None  # the last --classes, or the first; None in an older file
    only_summed: bool = False  # the cache has `taught` from an older file, and only as sums

    @classmethod
    def read(cls, classifier: Classifier, path: Path) -> "Progress":
        if "command" not in classifier.notes:  # it was saved from Python
            return cls(listed=list(classifier.classes))
        notes = dict(classifier.notes["command"])
        if journal := notes.pop("journal", None):
            notes["rows"] = _Journal(path).read(**journal)
            notes["job"] = notes["job"] if notes["rows"] else ""
        return cls(**notes)


class StateFile:
    def __init__(self, path: Path, classifier: Classifier, progress: Progress) -> None:
        self._path, self.classifier, self._progress = path, classifier, progress
        self._journal = _Journal(path)
        self._next_save = 0.0
        self._saving = threading.Lock()
        self._timer: threading.Timer | None = None

    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self, *, last: bool = False) -> None:
        with self._saving:
            started = time.monotonic()
            self.cancel()
            notes = dict(vars(self._progress))
            is_whole = last or len(notes["rows"]) <= MOST_ROWS_REWRITTEN
            if not is_whole:
                notes["journal"] = self._journal.extend(notes.pop("rows"))
            self.classifier.save(self._path, notes=self.classifier.notes | {"command": notes})
            if is_whole:
                self._journal.remove()
            ended = time.monotonic()
            self._next_save = ended + max(SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (ended - started))

    def save_when_due(self) -> None:
        """For a feed, whose next image may never come."""
        if self._timer is None:
            self._timer = threading.Timer(self._next_save - time.monotonic(), self.save)
            self._timer.start()

    def cancel(self) -> None:
        timer, self._timer = self._timer, None
        if timer is not None:
            timer.cancel()


class _Journal:
    """A long job's rows while it runs, in a file beside the state that only grows."""

    def __init__(self, state: Path) -> None:
        self.path = state.with_name(f"{state.name}.rows")
        self._output = Output(self.path, _unless_journal)
        self._count, self._hash = 0, hashlib.sha256()

    def read(self, count: int, sha256: str) -> list[str]:
        """The rows that the state speaks of, or none if this is not their file."""
        lines = self.path.read_bytes().splitlines(True)[:count] if self.path.exists() else []
        is_ours = hashlib.sha256(b"".join(lines)).hexdigest() == sha256
        if not is_ours:
            message = f"{self.path} is missing or changed: starting from the first image"
            warnings.warn(f"{message}, with all that was learned", stacklevel=1)
        return [line.decode().rstrip() for line in lines] if is_ours else []

    def extend(self, rows: list[str]) -> dict[str, Any]:
        """Write those of `rows` that are new, and return the arguments of `read`."""
        content = "".join(f"{row}\n" for row in rows[self._count :]).encode()
        if self._count == 0:
            self._output.write(content)
        else:
            self._output.append(content, durable=True)
        self._count = len(rows)
        self._hash.update(content)
        return {"count": self._count, "sha256": self._hash.hexdigest()}

    def remove(self) -> None:
        if self.path.exists() and not _unless_journal(self.path):
            self.path.unlink()


def _unless_journal(path: Path) -> str | None:
    with path.open("rb") as file:
        return None if file.read(8) == b'{"path":' else "is where --state keeps its own rows"


def digest(values: Iterable[Any]) -> str:
    """A short name for a series of values that JSON can hold."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(json.dumps(value).encode() + b"\n")
    return hashed.hexdigest()[:32]
