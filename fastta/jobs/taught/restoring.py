"""From a file of `label --save` or `tag --save` to what answers with it."""

from typing import Any

from fastta.io.records import TAUGHT, TAUGHT_TAGS
from fastta.jobs.taught.classifier import TaughtClassifier
from fastta.jobs.taught.file import read_taught
from fastta.jobs.taught.tagger import TaughtTagger
from fastta.state.records import Record, StrPath


def restore_taught(record: Record, **running: Any) -> TaughtClassifier | TaughtTagger:
    """`running` are the keywords of `Setup.restore`."""
    return (TaughtTagger if record.kind == TAUGHT_TAGS else TaughtClassifier)(record, **running)


class TaughtFile:
    """Reading one loads no model, so a command can look at it before its work starts."""

    def __init__(self, path: StrPath) -> None:
        self.path, self.record = path, read_taught(path, [TAUGHT, TAUGHT_TAGS])
        self.has_tags = self.record.kind == TAUGHT_TAGS

    def open(self, **running: Any) -> TaughtClassifier | TaughtTagger:
        try:
            return restore_taught(self.record, **running)
        except ValueError as error:
            raise ValueError(f"cannot load {self.path}: {error}") from None
