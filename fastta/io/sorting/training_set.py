"""Names and formats that torchvision, Hugging Face's `imagefolder` and Ultralytics all read."""

import io
import re
from contextlib import suppress
from pathlib import PurePath

from PIL import Image

from fastta.io.images import read_image
from fastta.io.sorting.names import safe_name

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"}
FORMATS = ["JPEG", "PNG", "BMP", "TIFF", "WEBP"]
PLAIN_MODES = {"1", "L", "LA", "P", "RGB", "RGBA", "CMYK"}
# Hugging Face takes a folder with such a word for a side, at any depth, but only in small letters.
SIDE_WORD = re.compile(
    r"(?<![^-._ 0-9])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)(?![^-._ 0-9])"
)


def class_folder_name(name: str) -> str:
    visible = re.sub("^__+", "_", safe_name(name))  # Hugging Face passes over a folder like __x
    return SIDE_WORD.sub(lambda word: word[0].capitalize(), visible)


def readable_file(name: str, content: bytes) -> tuple[str, bytes | None]:
    """The name for an image's copy, and a JPEG of what fastta saw if its own bytes won't do."""
    stem, suffix = safe_name(PurePath(name).stem), PurePath(name).suffix
    if suffix.lower() in SUFFIXES and _is_plain(content):
        return stem + suffix, None
    converted = io.BytesIO()
    read_image(content).save(converted, "JPEG", quality=95, subsampling=0)
    return f"{stem}.jpg", converted.getvalue()


def _is_plain(content: bytes) -> bool:
    """Whether Pillow alone, as those readers use it, gets the whole picture in 8 bits."""
    with suppress(Exception), Image.open(io.BytesIO(content), formats=FORMATS) as image:
        is_deep = any("16" in str(tile[3]) for tile in image.tile if image.mode != "P")
        image.draft(None, (1, 1))  # a JPEG shows that it is whole at an eighth of its size
        image.load()
        return image.mode in PLAIN_MODES and not is_deep
    return False
