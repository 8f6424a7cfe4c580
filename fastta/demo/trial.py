"""One method's pass over the demo's pictures."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PIL import Image

from fastta.classifier import Classifier
from fastta.demo import CLASSES, MODEL


@dataclass(frozen=True)
class Attempt:
    guesses: list[int | None]
    seconds: float
    runs_on: str

    def right(self, labels: Sequence[int]) -> set[int]:
        """The positions of the pictures that it labelled rightly."""
        return {place for place, label in enumerate(labels) if self.guesses[place] == label}


def run_trial(
    method: str, pictures: Sequence[Image.Image], advance: Callable[[], object]
) -> Attempt:
    """Classify the pictures in order, with the method's defaults and no labels."""
    classifier = Classifier(CLASSES, model=MODEL, method=method)
    list(classifier.classify(pictures[:1], adapt=False))  # so that no one-off cost is timed
    guesses, start = [], time.perf_counter()
    for prediction in classifier.classify(pictures):
        guesses.append(prediction.index)
        advance()
    seconds = time.perf_counter() - start
    backend = "" if classifier.cache is None else f", {classifier.cache.backend} back end"
    return Attempt(guesses, seconds, f"{classifier.device}{backend}")
