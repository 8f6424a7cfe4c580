"""Photos at the sizes that the review page shows, as JPEG, which every browser reads."""

import functools
import io
from typing import Literal

from fastta.io.images import opened_image
from fastta.io.labels import Photos

Size = Literal["small", "large"]
SMALL_SIDE = 320
LARGE_SIDE = 1400
SMALL_ONES_KEPT = 4096  # of about 20 kB each


def preview(photos: Photos, index: int, size: Size) -> bytes:
    """Always of the photo that this run labels, and never of another that has taken its path."""
    return _small(photos, index) if size == "small" else _jpeg(photos.content(index), LARGE_SIDE)


@functools.lru_cache(SMALL_ONES_KEPT)
def _small(photos: Photos, index: int) -> bytes:
    return _jpeg(photos.content(index), SMALL_SIDE)


def _jpeg(original: bytes, longest_side: int) -> bytes:
    content = io.BytesIO()
    with opened_image(original, min_side=longest_side * 2 // 3) as image:
        image.thumbnail((longest_side, longest_side))
        image.save(content, "JPEG", quality=88)
    return content.getvalue()
