"""The `--state` file: a saved Classifier, with what the command has done to it and with it."""

import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fastta.classifier import Classifier
from fastta.core.storage import Record, write_record

SECONDS_BETWEEN_SAVES = 2.0
WORK_PER_SAVE = 20  # a large state is saved less often, so that saving takes a 20th of the time


@dataclass
class Progress:
    """The rows lie in the same file as the cache, so the two can never be out of step."""

    job: str = ""  # a digest of all that the rows depend on
    total: int = 0  # images in the job
    rows: list[str] = field(default_factory=list)  # as JSON, in the order they finished
    taught: dict[str, list[str]] = field(default_factory=dict)  # class -> digests of examples
    calibration: str = ""  # a digest of what `min_similarity` was set from

    @classmethod
    def read(cls, record: Record) -> "Progress":
        if "command" not in record.settings:  # saved from Python
            return cls()
        rows = record.tensors["command.rows"].numpy().tobytes().decode().splitlines()
        return cls(rows=rows, **record.settings["command"])


class StateFile:
    def __init__(self, path: Path, classifier: Classifier, progress: Progress) -> None:
        self._path, self._classifier, self._progress = path, classifier, progress
        self._next_save = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self) -> None:
        started = time.monotonic()
        record = self._classifier._record()
        notes = dict(vars(self._progress))
        rows = np.frombuffer(bytearray("\n".join(notes.pop("rows")), "ascii"), np.uint8)
        settings = record.settings | {"command": notes}
        tensors = record.tensors | {"command.rows": torch.from_numpy(rows)}
        write_record(self._path, Record(record.kind, settings, tensors))
        ended = time.monotonic()
        self._next_save = ended + max(SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (ended - started))


def digest(values: Iterable[Any]) -> str:
    """A short name for a series of values that JSON can hold."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(json.dumps(value).encode() + b"\n")
    return hashed.hexdigest()[:32]
