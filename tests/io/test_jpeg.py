"""JPEGs without their end, and very large ones."""

import io
import random
import re
import struct

import numpy as np
import pytest
from PIL import Image

from fastta.io.images import read_image

pytestmark = pytest.mark.filterwarnings("error")

KINDS = pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("RGB", {}),
        ("RGB", {"progressive": True}),
        ("RGB", {"restart_marker_rows": 1}),
        ("L", {"optimize": True}),
        ("CMYK", {}),
    ],
)


def jpeg(mode="RGB", **options):
    file = io.BytesIO()
    noise = np.random.default_rng(0).integers(256, size=(48, 64, 3), dtype="u1")
    Image.fromarray(noise).convert(mode).save(file, "JPEG", **options)
    return file.getvalue()


def flat_jpeg(width, height):
    """Grey, and written by hand: encoding so many pixels would take seconds."""
    one_code = b"\1" + bytes(16)  # a Huffman table in which the bit 0 stands for the value 0
    segments = {
        0xDB: b"\0" + b"\1" * 64,
        0xC0: struct.pack(">BHH4B", 8, height, width, 1, 1, 0x11, 0),
        0xC4: b"\x00" + one_code + b"\x10" + one_code,
        0xDA: bytes([1, 1, 0, 0, 63, 0]),
    }
    head = (struct.pack(">BBH", 255, code, len(body) + 2) + body for code, body in segments.items())
    return b"\xff\xd8" + b"".join(head) + bytes(width * height // 256) + b"\xff\xd9"


@KINDS
@pytest.mark.parametrize(
    "tail",
    [b"", b"\xff", bytes(999), random.Random(0).randbytes(9999) + b"SEFT", jpeg("L")],
    ids=["nothing", "half", "zeros", "trailer", "preview"],
)
def test_a_jpeg_that_lacks_only_its_end_marker_gives_the_same_pixels(mode, options, tail):
    whole = jpeg(mode, **options)
    assert read_image(whole[:-2] + tail).tobytes() == read_image(whole).tobytes()
    assert read_image(whole + tail).tobytes() == read_image(whole).tobytes()


@KINDS
def test_a_jpeg_that_lacks_any_of_its_picture_is_refused(mode, options):
    whole = jpeg(mode, **options)
    at_markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xda\xd0-\xd7]", whole)]
    for end in [*range(3, len(whole) - 2, 97), *at_markers, len(whole) - 4]:
        for min_side in (None, 1):
            with pytest.raises(ValueError, match="cut off"):
                read_image(whole[:end], min_side=min_side)
    with pytest.raises(ValueError, match="cut off"):
        read_image(whole[: len(whole) // 2] + bytes(len(whole)))


def test_a_phones_200_megapixels_are_decoded_smaller():
    photo = flat_jpeg(16_320, 12_240)
    image = read_image(photo, min_side=896)
    assert (image.size, image.getextrema()) == ((2040, 1530), ((128, 128),) * 3)
    assert read_image(photo).size == (8160, 6120)


def test_a_jpeg_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="limit of 256,000,000 pixels"):
        read_image(flat_jpeg(16_000, 16_008), min_side=896)
