"""`fastta.load`."""

from typing import Any

import torch

from fastta.io.records import TAUGHT
from fastta.methods.joint.collection import Collection
from fastta.methods.saving import restore_cache
from fastta.state.records import StrPath, read_record


def load(path: StrPath, *, device: torch.device | str | None = None, backend: str = "auto") -> Any:
    """The cache, Collection, Classifier or taught classifier that `save` wrote to `path`.

    Without `device`, a classifier comes back on its default device, and the others on the CPU.
    """
    record = read_record(path)
    try:
        if record.kind == "classifier":
            from fastta.jobs.stream.classifier import Classifier

            return Classifier._restore(record, device, backend)
        if record.kind == TAUGHT:
            from fastta.jobs.taught.classifier import TaughtClassifier

            return TaughtClassifier(record, device=device)
        if record.kind == "collection":
            return Collection._restore(record, device, backend)
        return restore_cache(record, device, backend)
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None
