"""An image's views, made in one batch on the model's device, and their features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fastta.core.devices import neutral_torch_modes, send
from fastta.core.options import Options, flag, integer
from fastta.models.augmix import augmix
from fastta.models.crops import draw_boxes, resized_crops
from fastta.models.encoder import Encoder
from fastta.models.pixels import as_rgb, central_part, to_pixels

MOST_VIEWS = 1024
# The smallest crop's side is a quarter of the image's, so it can use no more detail than this.
_SOURCE_AREA_IN_VIEWS = 16
_CROPS_AT_ONCE = 64
_GPU_PIXELS_AT_ONCE = 128 * 224 * 224
_CPU_VIEWS_AT_ONCE = 32


@dataclass(frozen=True, kw_only=True)
class ViewOptions(Options):
    views: int = integer(1, 1, MOST_VIEWS)
    augmix: bool = flag(False)
    seed: int = integer(0, 0, 2**64 - 1)


@dataclass(frozen=True)
class PreparedImage:
    plain: Tensor  # the model's own preprocessing
    source: Tensor | None  # what crops are cut from, if there are any


class Views:
    """The plain view and `views - 1` random crops, which depend only on seed and position."""

    def __init__(
        self, encoder: Encoder, *, views: int = 64, augmix: bool = False, seed: int = 0
    ) -> None:
        self._encoder = encoder
        options = ViewOptions(views=views, augmix=augmix, seed=seed)
        self._count, self._augmix, self._seed = options.views, options.augmix, options.seed
        on_gpu = max(1, _GPU_PIXELS_AT_ONCE // math.prod(encoder.size))
        self._at_once = _CPU_VIEWS_AT_ONCE if encoder.device.type == "cpu" else on_gpu

    def prepare(self, image: Image.Image) -> PreparedImage:
        """The part of the work that belongs on the CPU. Safe to call from any thread."""
        plain = self._encoder.prepare(image)
        return PreparedImage(plain, self._source(image) if self._count > 1 else None)

    def make(self, image: PreparedImage, position: int) -> Tensor:
        """(V, height, width, 3) bytes, for the image at that position in the stream."""
        device = self._encoder.device
        with neutral_torch_modes(device):
            views = [send(image.plain, device)[None]]
            if image.source is not None:
                rng = np.random.default_rng([position, self._seed])
                source = send(image.source, device)
                boxes = draw_boxes(rng, self._count - 1, *source.shape[:2])
                for some in boxes.split(_CROPS_AT_ONCE):
                    crops = resized_crops(
                        source, some, (image.plain.shape[0], image.plain.shape[1])
                    )
                    views.append(augmix(crops, rng) if self._augmix else crops)
            return torch.cat(views)

    def encode(self, images: Sequence[PreparedImage], positions: Sequence[int]) -> Tensor:
        """(B, V, d) unit features. The views of several images go through the model together."""
        if self._count == 1:
            return self._encoder.encode_images([image.plain for image in images])[:, None]
        placed = list(zip(images, positions, strict=True))
        alike = len({image.plain.shape for image in images}) == 1
        together = max(1, self._at_once // self._count) if alike else 1
        features: list[Tensor] = []
        for start in range(0, len(placed), together):
            pixels = torch.cat([self.make(*item) for item in placed[start : start + together]])
            features += map(self._encoder.encode_images, pixels.split(self._at_once))
        return torch.cat(features).unflatten(0, (len(placed), self._count))

    def _source(self, image: Image.Image) -> Tensor:
        image = central_part(as_rgb(image))
        useful_area = _SOURCE_AREA_IN_VIEWS * math.prod(self._encoder.size)
        if (scale := math.sqrt(useful_area / math.prod(image.size))) < 1:
            size = (round(image.width * scale), round(image.height * scale))
            image = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1.5)
        return to_pixels(image)
