"""From a Pillow image to the bytes that a model reads."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

# Past this ratio of sides no random crop fits either, so only the centre is ever looked at.
_LONGEST_ASPECT = 17
_LONGEST_SIDE = 1 << 14


class PlainView:
    """The model's own preprocessing, short of the conversion to floats, which the device does."""

    def __init__(self, settings: dict[str, Any]) -> None:
        from open_clip.transform import PreprocessCfg, image_transform_v2

        transform = image_transform_v2(PreprocessCfg(**settings), is_train=False)
        *self._steps, _to_floats, _normalize = transform.transforms
        self._resize_mode = settings["resize_mode"]

    def __call__(self, image: Image.Image) -> Tensor:
        image = self._bounded(as_rgb(image))
        for step in self._steps:
            image = step(image)
        return to_pixels(image)

    def _bounded(self, image: Image.Image) -> Image.Image:
        """Resizing a very long image as it is would take gigabytes."""
        if self._resize_mode == "shortest":
            return central_part(image)
        across, down = (max(1, side // _LONGEST_SIDE) for side in image.size)
        return image.reduce((across, down) if self._resize_mode == "squash" else max(across, down))


def as_rgb(image: Image.Image) -> Image.Image:
    return image if image.mode == "RGB" else image.convert("RGB")


def central_part(image: Image.Image) -> Image.Image:
    """A very long image without its far ends; any other as it is."""
    left, top = (max(0, side - _LONGEST_ASPECT * min(image.size)) // 2 for side in image.size)
    return image.crop((left, top, image.width - left, image.height - top)) if left or top else image


def to_pixels(image: Image.Image) -> Tensor:
    """(height, width, 3) bytes."""
    return torch.from_numpy(np.array(image))
