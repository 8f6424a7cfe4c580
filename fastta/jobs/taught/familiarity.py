"""Whether new images are like those that a classifier was taught on."""

import threading
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from fastta.methods.taught.learned import Learned

# Of images like the folder's a twentieth are unfamiliar, so a warning takes clearly over a tenth.
_MANY, _DEVIATIONS, _FEWEST = 0.1, 1.5, 4


class Familiarity:
    """Counts only, so that it stays small on a feed."""

    def __init__(self, lesson: Learned[Any]) -> None:
        self._lesson, self._counting = lesson, threading.Lock()
        self.seen = self.unfamiliar = 0

    def count(self, spaces: Sequence[Tensor]) -> None:
        familiarity = self._lesson.memory.familiarity(spaces)
        with self._counting:
            self.seen += int(familiarity.isfinite().sum())
            self.unfamiliar += int((familiarity < self._lesson.familiar_bar).sum())

    def warning(self) -> str | None:
        many = _MANY * self.seen
        if self.unfamiliar < max(_FEWEST, many + _DEVIATIONS * many**0.5):
            return None
        return (
            f"{self.unfamiliar:,} of {self.seen:,} images are unlike those that it was taught on, "
            "so expect more mistakes. Give a few answers about them in `fastta review --from`, "
            "and save it again."
        )
