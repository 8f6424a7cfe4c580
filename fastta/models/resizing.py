"""A model's resizing and cropping as plain numbers, to do them without its library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

_TRIAL_SIZES = ((97, 64), (64, 101), (331, 300), (300, 333))


@dataclass(frozen=True)
class Resizing:
    size: int | tuple[int, int]  # of the shortest side, or the height and width to squash to
    crop: tuple[int, int] | None  # the height and width of the centre that is kept
    filter: Image.Resampling
    rounds_crop: bool  # its corner: half to even in torchvision, and down in transformers

    @classmethod
    def of_torchvision(cls, steps: Sequence[Any]) -> "Resizing | None":
        by_kind = {type(step).__name__: step for step in steps}
        if (resize := by_kind.get("Resize")) is None:
            return None
        sides = np.ravel(resize.size).tolist()
        crop = tuple(by_kind["CenterCrop"].size) if "CenterCrop" in by_kind else None
        filter_ = Image.Resampling[resize.interpolation.name.removesuffix("_EXACT")]
        return cls(sides[0] if len(sides) == 1 else tuple(sides), crop, filter_, rounds_crop=True)

    def __call__(self, image: Image.Image) -> Image.Image:
        if isinstance(self.size, int):
            width, height = (self.size * side // min(image.size) for side in image.size)
        else:
            height, width = self.size
        image = image.resize((width, height), self.filter)
        if self.crop is None:
            return image
        to_whole: Callable[[float], int] = round if self.rounds_crop else int
        top, left = to_whole((height - self.crop[0]) / 2), to_whole((width - self.crop[1]) / 2)
        return image.crop((left, top, left + self.crop[1], top + self.crop[0]))

    def reproduces(self, view: Callable[[Image.Image], Any]) -> bool:
        """Whether it gives the same bytes for noise of several shapes."""
        rng = np.random.default_rng(0)
        trials = (
            Image.fromarray(rng.integers(256, size=(*s, 3), dtype="u1")) for s in _TRIAL_SIZES
        )
        return all(np.array_equal(np.asarray(self(image)), view(image)) for image in trials)
