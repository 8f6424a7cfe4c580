"""The forms in which images come from Python: singly, in batches, and from loaders."""

import os
from collections.abc import Iterable, Iterator, Sized
from numbers import Integral
from operator import length_hint
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from torch import Tensor

from fastta.io.images import ImageSource, find_images

Images = ImageSource | BinaryIO | np.ndarray | Tensor | Iterable[Any]

_CHANNELS = (1, 3, 4)
_EXPECTED = "an image must be bytes, an open file, uint8 pixels, a path or a PIL image"


def is_live(images: Images) -> bool:
    """Whether they may come from a feed, which can pause and need not end."""
    return not (isinstance(images, Sized) or _is_single(images) or length_hint(images))


def one_by_one(images: Images) -> Iterator[ImageSource]:
    """Each image as a path, a file's bytes or a PIL image. One folder stands for its images."""
    if isinstance(images, str | os.PathLike):
        yield from list(find_images([images]))  # now, since the caller may move the files
    elif _is_series(images):
        series: Any = [images] if _is_labelled(images) else images
        for item in series:
            yield from _unpacked(item)
    elif isinstance(images, np.ndarray) and images.dtype.kind in "OU":  # a column of paths
        yield from one_by_one(images.tolist())
    else:
        yield from _unpacked(images)


def _unpacked(item: Any) -> Iterator[ImageSource]:
    if isinstance(item, str | os.PathLike | Image.Image):
        yield item
    elif isinstance(item, bytes | bytearray | memoryview):
        yield bytes(item)
    elif _is_file(item):
        if "b" not in str(getattr(item, "mode", "b")) or hasattr(item, "encoding"):
            raise TypeError("an image file must be opened in binary mode, 'rb'")
        yield item.read()
    elif _is_array(item):
        yield from _pictures(item)
    elif isinstance(item, list | tuple):
        is_named = isinstance(item, tuple) and [isinstance(m, str) for m in item] == [False, True]
        for member in item[:1] if is_named or _is_labelled(item) else item:
            yield from _unpacked(member)
    else:
        raise TypeError(f"{_EXPECTED}, not {type(item).__name__}")


def _pictures(array: np.ndarray | Tensor) -> Iterator[Image.Image]:
    shape, is_tensor = tuple(array.shape), isinstance(array, Tensor)
    if not str(array.dtype).endswith("uint8"):
        raise TypeError(
            f"{_EXPECTED}, not {type(array).__name__} of {array.dtype}. fastta resizes and "
            "normalises images itself: leave that out, or run the model and call predict(features)"
        )
    pixels = array.cpu().numpy() if isinstance(array, Tensor) else array
    pixels = pixels[..., None] if len(shape) == 2 else pixels
    first, last = (pixels.ndim in (3, 4) and pixels.shape[axis] in _CHANNELS for axis in (-3, -1))
    if not first and not last:
        raise ValueError(
            f"pixels of shape {shape} are not an image or a batch: give 1, 3 or 4 channels, "
            "before or after the height and width"
        )
    if first and len(shape) > 2 and (is_tensor or not last):  # torch's habit settles a tie
        pixels = np.moveaxis(pixels, -3, -1)
    for picture in pixels if pixels.ndim == 4 else [pixels]:
        yield Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)


def _is_single(images: Any) -> bool:
    kinds = (str, os.PathLike, bytes, bytearray, memoryview, Image.Image)
    return isinstance(images, kinds) or _is_file(images)


def _is_file(item: Any) -> bool:
    """A camera that yields frames may have a `read` too."""
    return hasattr(item, "read") and (hasattr(item, "seek") or not isinstance(item, Iterable))


def _is_series(images: Any) -> bool:
    is_iterable = isinstance(images, Iterable) or hasattr(images, "__getitem__")  # as a Dataset is
    return is_iterable and not _is_single(images) and not _is_array(images)


def _is_array(item: Any) -> bool:
    return isinstance(item, np.ndarray | Tensor)


def _is_labelled(item: Any) -> bool:
    """Whether this is (image, label) or (images, labels, ...), as data sets and loaders give."""
    if not isinstance(item, list | tuple) or len(item) < 2:
        return False
    first, second = item[:2]
    if _is_array(second):
        return bool(second.ndim < 2)
    is_batch = _is_array(first) and first.ndim == 4
    return isinstance(second, Integral) or (is_batch and isinstance(second, list | tuple))
