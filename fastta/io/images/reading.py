"""Decodes an image to what a person sees."""

import errno
import functools
import hashlib
import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import imagecodecs
from PIL import ExifTags, Image, ImageOps

from fastta.core.words import needs_extra
from fastta.io.images import hdr, jpeg, jxl, png, tiff
from fastta.io.images.budget import Budget
from fastta.io.images.colours import in_srgb
from fastta.io.images.header import MAX_CAMERA_PIXELS, MAX_PIXELS, Header, Refused, checked_pixels
from fastta.io.images.levels import to_eight_bits

ImageSource = str | os.PathLike[str] | bytes | Image.Image

LARGE_PIXELS = 1 << 25
MAX_FILE_BYTES = 2 << 30
PIXELS_IN_FLIGHT = Budget(MAX_PIXELS)

# Pillow knows other formats, and runs Ghostscript on one of them.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000")
PNG_DEPTH = 24  # where a header keeps the bits of a sample
J2K_START, J2K_DEPTH = b"\xff\x4f\xff\x51", 42
HEIC_BRANDS = {b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1"}


def read_image(source: ImageSource, *, min_side: int | None = None) -> Image.Image:
    """An upright sRGB image, on white where it is transparent.

    A large image comes at a fraction of its size if both sides stay at least `min_side`.
    Raises an OSError where the file can't be opened, and otherwise a ValueError with the cause.
    """
    with opened_image(source, min_side=min_side) as image:
        return image


@contextmanager
def opened_image(source: ImageSource, *, min_side: int | None = None) -> Iterator[Image.Image]:
    """As `read_image`, but its pixels count against the process's budget until the block ends.

    It waits while other threads hold too many, so do not wait for those threads in the block.
    """
    if isinstance(source, Image.Image):
        content = b""
        header = Header(checked_pixels(source.size, MAX_CAMERA_PIXELS), lambda: source)
    else:
        content = source if isinstance(source, bytes) else read_content(source)
        with _failures_as_damage():
            header = _open(content, min_side)
    with PIXELS_IN_FLIGHT.share(header.cost):
        with _failures_as_damage():
            image = _as_seen(header.decode(), content, min_side)
        del header  # and with it the pixels as they were stored
        yield image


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


def image_key(source: ImageSource) -> str:
    """A name for an image that follows its content, wherever the file moves."""
    if isinstance(source, Image.Image):
        form = (source.mode, source.size, source.getpalette(), sorted(source.info.items()))
        source = repr(form).encode() + source.tobytes()
    content = source if isinstance(source, bytes) else read_content(source)
    return hashlib.sha256(content).hexdigest()[:32]


@functools.cache
def _formats() -> list[str]:
    with suppress(ImportError):
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return [name for name in FORMATS if name in Image.OPEN]


@contextmanager
def _failures_as_damage() -> Iterator[None]:
    try:
        yield
    except (Refused, MemoryError):
        raise
    except Exception as error:  # each decoder fails in ways of its own
        raise ValueError(f"the image is damaged or cut off: {error}") from None


def _open(content: bytes, min_side: int | None) -> Header:
    if not content:
        raise Refused("the file is empty")
    if content.startswith(jpeg.SIGNATURE):
        return jpeg.open_jpeg(content, min_side)
    if content.startswith(tiff.SIGNATURES) and (header := tiff.open_tiff(content)):
        return header
    if content.startswith(jxl.SIGNATURES):
        return jxl.open_jxl(content)
    content = png.without_notes(content)
    image = identify(content)
    pixels = checked_pixels(image.size, MAX_CAMERA_PIXELS if image.format == "HEIF" else MAX_PIXELS)
    if _has_deep_colour(image, content) and not hdr.tone_map_of(image, content):
        return Header(4 * pixels, lambda: _decode_deep_colour(image, content))
    return Header(pixels, lambda: image)


def identify(content: bytes) -> Image.Image:
    """As Image.open, whose own limit on pixels is one setting for the user's whole program."""
    for factory, accepts in (Image.OPEN[name] for name in _formats()):
        if accepts and accepts(content[:16]) is True:
            with suppress(SyntaxError):  # AVIF and HEIC can begin alike
                return factory(io.BytesIO(content), "")
    if content[4:12] in HEIC_BRANDS and "HEIF" not in _formats():
        raise Refused(needs_extra("HEIC", "heic"))
    raise Refused("not an image in a known format, or cut off")


def _has_deep_colour(image: Image.Image, content: bytes) -> bool:
    """Of 16-bit colour Pillow keeps the high bytes, which leaves a 12-bit image nearly black."""
    if image.mode not in ("LA", "RGB", "RGBA"):
        return False
    if image.format == "JPEG2000":
        return content[content.find(J2K_START) + J2K_DEPTH] + 1 == 16
    return image.format == "PNG" and content[PNG_DEPTH] == 16


def _decode_deep_colour(opened: Image.Image, content: bytes) -> Image.Image:
    decode = imagecodecs.png_decode if opened.format == "PNG" else imagecodecs.jpeg2k_decode
    image = to_eight_bits(decode(content))
    image.info = {key: value for key, value in opened.info.items() if key != "transparency"}
    return image


def _as_seen(image: Image.Image, content: bytes, min_side: int | None) -> Image.Image:
    image.load()
    is_large = image.width * image.height > LARGE_PIXELS
    shrink = max(1, min(image.size) // min_side) if min_side and is_large else 1
    if tone_map := hdr.tone_map_of(image, content):
        seen = in_srgb(image, None, shrink).filter(tone_map)
    else:
        seen = in_srgb(image, image.info.get("icc_profile"), shrink)
    seen.info = {}  # so that reading the result again changes nothing
    with suppress(Exception):  # viewers show a photo with damaged EXIF data as it is stored
        seen.getexif()[ExifTags.Base.Orientation] = image.getexif()[ExifTags.Base.Orientation]
        ImageOps.exif_transpose(seen, in_place=True)
    return seen
