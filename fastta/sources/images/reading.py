"""Decodes an image to what a person sees."""

import errno
import functools
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from PIL import ExifTags, Image, UnidentifiedImageError

from fastta.sources.images.budget import Budget
from fastta.sources.images.colours import in_srgb
from fastta.sources.images.finding import EXTENSIONS

ImageSource = str | os.PathLike[str] | bytes | Image.Image

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 2 << 30
PIXELS_IN_FLIGHT = Budget(MAX_PIXELS)

HEIC_BRANDS = {b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1"}
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(source: ImageSource, *, min_side: int | None = None) -> Image.Image:
    """An upright sRGB image, on white where it is transparent.

    A large JPEG is decoded at a fraction of its size if both sides stay at least `min_side`.
    Raises an OSError where the file can't be opened, and otherwise a ValueError with the cause.
    """
    with opened_image(source, min_side=min_side) as image:
        return image


@contextmanager
def opened_image(source: ImageSource, *, min_side: int | None = None) -> Iterator[Image.Image]:
    """As `read_image`, but its pixels count against the process's budget until the block ends.

    It waits while other threads hold too many, so do not wait for those threads in the block.
    """
    if not isinstance(source, Image.Image):
        source = _open(source if isinstance(source, bytes) else read_content(source), min_side)
    if source.width * source.height > MAX_PIXELS:
        raise ValueError(f"the image is past the limit of {MAX_PIXELS:,} pixels")
    with PIXELS_IN_FLIGHT.share(source.width * source.height):
        yield _decode(source)


def _open(content: bytes, min_side: int | None) -> Image.Image:
    if not content:
        raise ValueError("the file is empty")
    try:
        image = Image.open(io.BytesIO(content), formats=_formats())
        if min_side:
            image.draft(None, (min_side, min_side))
    except UnidentifiedImageError:
        if content[4:12] in HEIC_BRANDS and "HEIF" not in _formats():
            raise ValueError("HEIC needs an extra: pip install 'fastta[heic]'") from None
        raise ValueError("not an image in a known format, or cut off") from None
    except Image.DecompressionBombError:
        raise ValueError(f"the image is past the limit of {MAX_PIXELS:,} pixels") from None
    except Exception as error:
        raise ValueError(f"the image is damaged or cut off: {error}") from None
    return image


def read_content(path: str | os.PathLike[str]) -> bytes:
    """An image file's bytes. Hashing and decoding these, and not the file, keeps the two alike."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        kind = "pipe" if stat.S_ISFIFO(status.st_mode) else "device"  # these may never end
        # Both an OSError, which names the file, and a ValueError.
        raise io.UnsupportedOperation(errno.EINVAL, f"a {kind}, not an image file", os.fspath(path))
    if status.st_size > MAX_FILE_BYTES:
        raise ValueError(f"the file is past the limit of {MAX_FILE_BYTES >> 30} GiB")
    return Path(path).read_bytes()


@functools.cache
def _formats() -> list[str]:
    """The formats of EXTENSIONS. Pillow knows others, and runs Ghostscript on one of them."""
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    known = Image.registered_extensions()
    return sorted({known[suffix] for suffix in EXTENSIONS & set(known)} & set(Image.OPEN))


def _decode(image: Image.Image) -> Image.Image:
    if not image.width or not image.height:
        raise ValueError("the image has no pixels")
    try:
        image.load()
        seen = in_srgb(image)
    except Exception as error:  # each of Pillow's decoders fails in ways of its own
        raise ValueError(f"the image is damaged or cut off: {error}") from None

    turn = None
    with suppress(Exception):  # viewers show a photo with damaged EXIF data as it is stored
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    seen.info = {}  # so that reading the result again changes nothing
    return seen if turn is None else seen.transpose(turn)
