"""What `fastta.load` gives for a file from `fastta label --save`."""

import threading
from dataclasses import replace
from functools import partial
from typing import Any

from torch import Tensor

from fastta.core.checks import check_rows
from fastta.core.devices import neutral_torch_modes
from fastta.core.options import check_number
from fastta.core.tensors import product
from fastta.io.records import write_record
from fastta.jobs.answering import Answering
from fastta.jobs.prediction import Prediction, overruled, predictions_from
from fastta.jobs.setup import Setup
from fastta.jobs.taught.familiarity import Familiarity
from fastta.jobs.taught.file import Taught
from fastta.models.encoded import Encoded
from fastta.state.records import Record, StrPath


class TaughtClassifier(Answering):
    """Answers each image alone, from what a folder taught, and learns nothing more.

    Threads can share it. See docs/taught.md.
    """

    method = "taught"

    def __init__(self, record: Record, **running: Any) -> None:
        """`running` are the keywords of `Setup.restore`."""
        self._setup = Setup.restore(record.settings["models"], **running)
        self._pipeline = self._setup.pipeline()
        self._taught = Taught.of(record, self.device)
        labels = self._taught.lesson.memory.labels.tolist()
        self._labelled = {key: labels[row] for key, row in self._taught.answered.items()}
        self._familiarity, self._counting = Familiarity(self._taught.lesson), threading.Lock()

    @property
    def classes(self) -> tuple[str, ...]:
        return self._taught.classes.names

    @property
    def min_similarity(self) -> float | None:
        """An image whose `similarity` is lower gets no label."""
        return self._taught.min_similarity

    @min_similarity.setter
    def min_similarity(self, value: float | None) -> None:
        checked = None if value is None else check_number("min_similarity", value, -1, 1)
        self._taught = replace(self._taught, min_similarity=checked)

    @property
    def warning(self) -> str | None:
        """Says so if many of the images so far are unlike those that it was taught on."""
        return self._familiarity.warning()

    def save(self, path: StrPath) -> None:
        write_record(path, self._taught.record())

    def __repr__(self) -> str:
        model = self._setup.main.location.model or "a loaded model"
        return f"<TaughtClassifier: {len(self.classes)} classes on {model}>"

    def __reduce__(self) -> tuple[Any, ...]:
        restore = partial(TaughtClassifier, device=self.device, **self._setup.unsaved())
        return restore, (self._taught.record(),)

    @property
    def _width(self) -> int:
        return self._taught.lesson.text.shape[1]

    def _stats(self) -> dict[str, Any]:
        return {"steps": self._familiarity.seen, "unfamiliar": self._familiarity.unfamiliar}

    def _has_labels(self) -> bool:
        return bool(self._labelled)

    def _answer(self, readable: Encoded, count: int, adapt: bool) -> list[Prediction]:
        if not len(readable):
            return []
        lesson, spaces = self._taught.lesson, self._spaces(readable)
        with neutral_torch_modes(self.device):
            logits = lesson.head.logits(spaces)
        similarity = product(spaces[0], lesson.text).amax(1)
        rejected = logits.argmax(1) == len(self.classes)
        if self.min_similarity is not None:
            rejected |= similarity < self.min_similarity
        with self._counting:
            self._familiarity.count(spaces)
        # As in a Collection, the chance of no class is spread over the classes.
        by_class, no_class = logits.softmax(1).tensor_split([len(self.classes)], 1)
        spread = by_class + no_class.sum(1, keepdim=True) / len(self.classes)
        columns = (spread.log(), similarity, rejected, None)
        made = predictions_from(*columns, names=self.classes, paths=readable.paths)
        return list(map(self._with_users_label, made, readable._keys))

    def _spaces(self, batch: Encoded) -> list[Tensor]:
        _, *aux = self._taught.lesson.memory.spaces
        if not aux:
            return [batch.features]
        if batch.aux is None:
            raise ValueError("it was taught with an aux model, so the features need aux=")
        return [batch.features, check_rows("aux", batch.aux, aux[0].shape[1], self.device)]

    def _with_users_label(self, prediction: Prediction, key: str | None) -> Prediction:
        if key not in self._labelled or prediction.error:
            return prediction
        return overruled(prediction, self._labelled[key], self.classes)
