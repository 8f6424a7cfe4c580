"""JPEG XL. Pillow's plugin knows its colours, but decodes every frame before it tells the size."""

import io
import re

import imagecodecs
import numpy as np
from PIL import Image

from fastta.core.words import needs_extra
from fastta.io.images.header import Header, Refused, checked_pixels
from fastta.io.images.levels import to_eight_bits

SIGNATURES = (b"\xff\x0a", b"\0\0\0\x0cJXL \r\n\x87\n")


def open_jxl(content: bytes) -> Header:
    try:
        from pillow_jxl.JpegXLImagePlugin import JXLImageFile
    except ImportError:
        raise Refused(needs_extra("JPEG XL", "jxl")) from None
    first_frame = _shape(content, index=0)

    def decode() -> Image.Image:
        # The plugin knows no animation, and takes deep grey with alpha for 8-bit samples.
        if first_frame[2:] == [2] or _shape(content, index=None) != first_frame:
            samples = imagecodecs.jpegxl_decode(content, 0)
            return to_eight_bits(samples, bits=8 if samples.dtype == np.uint8 else None)
        image = JXLImageFile(io.BytesIO(content))
        if not image.jpeg:  # the decoder has turned all but a repacked JPEG upright
            image.info.pop("exif", None)
        return image

    has_bands = first_frame[-1] <= 4
    return Header(6 * checked_pixels(first_frame[:-1] if has_bands else first_frame), decode)


def _shape(content: bytes, index: int | None) -> list[int]:
    """imagecodecs reads no pixel into an array of the wrong shape, and names the right one."""
    for dtype in ("uint8", "uint16", "float16", "float32"):
        try:
            imagecodecs.jpegxl_decode(content, index, out=np.empty(0, dtype))
        except ValueError as error:
            if shape := re.search(r" shape=\((.+)\)", str(error)):
                return [int(side) for side in shape[1].split(",")]
    raise EOFError("the file has no frame")
