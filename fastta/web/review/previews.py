"""Photos at the sizes that the review page shows, as JPEG, which every browser reads."""

import functools
import io
import os
from typing import Literal

from fastta.io.images import opened_image

Size = Literal["small", "large"]
SMALL_SIDE = 320
LARGE_SIDE = 1400
SMALL_ONES_KEPT = 4096  # of about 20 kB each


def preview(path: str, size: Size) -> bytes:
    return _small(path, os.stat(path).st_mtime_ns) if size == "small" else _jpeg(path, LARGE_SIDE)


@functools.lru_cache(SMALL_ONES_KEPT)
def _small(path: str, _version: int) -> bytes:
    return _jpeg(path, SMALL_SIDE)


def _jpeg(path: str, longest_side: int) -> bytes:
    content = io.BytesIO()
    with opened_image(path, min_side=longest_side * 2 // 3) as image:
        image.thumbnail((longest_side, longest_side))
        image.save(content, "JPEG", quality=88)
    return content.getvalue()
