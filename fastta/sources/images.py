"""Finds images in folders, and decodes them to what a person sees."""

import functools
import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

ImageSource = str | os.PathLike[str] | bytes | Image.Image

MAX_PIXELS = 160_000_000
MAX_FILE_BYTES = 2 << 30

HEIC_EXTENSIONS = {".heic", ".heif", ".hif"}
HEIC_BRANDS = {b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1", b"ftypmsf1"}
EXTENSIONS = HEIC_EXTENSIONS | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".apng", ".gif", ".bmp"),
    *(".webp", ".avif", ".tif", ".tiff", ".ppm", ".pgm", ".pbm", ".pnm"),
}
# What macOS, Windows and Synology leave beside photos.
SIDE_NAMES = {".ds_store", "__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"}
NO_CLASS_FOLDER = "_no class"  # where sorting puts the images that got no label

UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Each path in turn, with a folder replaced by the images under it, sorted by name.

    A missing file or a folder that can't be listed comes out too, for `read_image` to report.
    """
    for path in map(Path, paths):
        if os.path.isdir(path):
            yield from _walk(path, set())
        elif not _is_side_file(path.name):
            yield path


def class_folders(root: str | os.PathLike[str]) -> list[Path]:
    """The visible folders in `root` that can stand for a class, sorted by name."""
    return [path for path in _visible(Path(root)) if path.is_dir() and path.name != NO_CLASS_FOLDER]


def _is_side_file(name: str) -> bool:
    return name.startswith("._") or name.lower() in SIDE_NAMES


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if not (name.startswith(".") or _is_side_file(name))]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    real = folder.resolve()
    visited.add(real)
    try:
        children = _visible(folder)
    except OSError:
        yield folder
        return
    for child in children:
        if os.path.isdir(child):
            target = child.resolve()
            if target not in visited and target not in real.parents:  # links can form loops
                yield from _walk(child, visited)
        elif child.suffix.lower() in EXTENSIONS:
            yield child


def read_image(source: ImageSource, *, min_side: int | None = None) -> Image.Image:
    """An upright sRGB image, on white where it is transparent.

    A large JPEG is decoded at a fraction of its size if both sides stay at least `min_side`.
    Raises an OSError where the file can't be opened, and otherwise a ValueError with the cause.
    """
    if isinstance(source, Image.Image):
        return _decode(source)
    content = source if isinstance(source, bytes) else read_content(source)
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
    return _decode(image)


def read_content(path: str | os.PathLike[str]) -> bytes:
    """An image file's bytes. Hashing and decoding these, and not the file, keeps the two alike."""
    status = os.stat(path)
    if stat.S_ISFIFO(status.st_mode):  # opening it would wait for ever
        raise ValueError("a pipe, not an image file")
    if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
        raise ValueError("a device, not an image file")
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
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(f"the image is past the limit of {MAX_PIXELS:,} pixels")
    if not image.width or not image.height:
        raise ValueError("the image has no pixels")
    try:
        image.load()
        seen = _in_srgb(image)
    except Exception as error:  # each of Pillow's decoders fails in ways of its own
        raise ValueError(f"the image is damaged or cut off: {error}") from None

    turn = None
    with suppress(Exception):  # viewers show a photo with damaged EXIF data as it is stored
        turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    seen.info = {}  # so that reading the result again changes nothing
    return seen if turn is None else seen.transpose(turn)


def _in_srgb(image: Image.Image) -> Image.Image:
    """A new 8-bit RGB image."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    transform = _profile_transform(profile, image.mode) if isinstance(profile, bytes) else None
    return transform.apply(image) if transform else image.convert("RGB")


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit image white."""
    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
    if image.mode.startswith("I;16"):
        white = 65535.0
    else:  # 32-bit integers and floats have no set range: take the first usual one that fits
        highest = float(values.max())
        white = next((top for top in (1.0, 255.0, 65535.0) if highest <= top), highest)
    return Image.fromarray((values.clip(0, white) * (255 / white)).round().astype(np.uint8))


@functools.lru_cache(maxsize=16)
def _profile_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """From an embedded colour profile to sRGB; None if it is sRGB already, or is unusable."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if "sRGB" in ImageCms.getProfileDescription(source):
            return None
        srgb = ImageCms.createProfile("sRGB")
        # Without its one-pixel cache, a transform can be shared between threads.
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    except ImageCms.PyCMSError:
        return None
