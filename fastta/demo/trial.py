"""The methods' answers on the pictures of one camera."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.demo.cameras import Camera
from fastta.jobs.setup import Setup
from fastta.methods.gaussian.cache import GaussianCache
from fastta.methods.joint.collection import Collection
from fastta.methods.rose.cache import RoseCache

LABELS = 10
BEFORE, AFTER, TAUGHT = "zero-shot", "joint", f"joint + {LABELS} labels"


@dataclass(frozen=True)
class Trial:
    pictures: list[Image.Image]
    labels: list[int]
    guesses: dict[str, list[int]]  # by method

    def accuracy(self, method: str) -> float:
        """In percent."""
        return 100 * float(np.equal(self.guesses[method], self.labels).mean())


class Bench:
    """Holds the toy model, so that it is loaded once and encodes each picture once."""

    def __init__(self) -> None:
        setup = Setup(MODEL)
        self._pipeline = setup.pipeline()
        self._text = setup.main.encode_classes(CLASSES)
        self._logit_scale = setup.main.logit_scale

    def run(self, camera: Camera, count: int, seed: int) -> Trial:
        """Every method, with its defaults, on `count` new drawings as `camera` shows them."""
        drawings, labels = draw_pictures(count, seed=seed)
        rng = np.random.default_rng(seed)
        pictures = [camera(drawing, rng) for drawing in drawings]
        scores = self._scores(self._pipeline.run_all(pictures).features, torch.tensor(labels))
        guesses = {method: logits.argmax(1).tolist() for method, logits in scores.items()}
        return Trial(pictures, labels, guesses)

    def _scores(self, features: Tensor, labels: Tensor) -> dict[str, Tensor]:
        text, scale = self._text, self._logit_scale
        collection = Collection(features, text, logit_scale=scale)
        scores = {
            BEFORE: features @ text.T,
            "rose": RoseCache(text, logit_scale=scale).step(features),
            "gaussian": GaussianCache(text, logit_scale=scale).step(features),
            AFTER: collection.logits,
        }
        asked = collection.suggest(LABELS)
        collection.teach(asked, labels[asked])
        return scores | {TAUGHT: collection.logits}
