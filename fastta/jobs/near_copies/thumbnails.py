"""All that is kept of an image in order to recognise its copies."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from fastta.io.images import ImageSource, image_key, opened_image, read_content
from fastta.io.images.reading import identify
from fastta.io.store import FeatureStore

GREY_SIDE, COLOUR_SIDE = 48, 12
MARGIN = 4  # quick, rough shrinking stops at this many times a thumbnail's side


class Thumbnail(NamedTuple):
    """Of one image, or of several with a row for each. Images are squashed to a square."""

    grey: Tensor  # (1, GREY_SIDE, GREY_SIDE) uint8
    colour: Tensor  # (3, COLOUR_SIDE, COLOUR_SIDE) uint8
    size: Tensor  # (2,): the image's own sides, the shorter first

    def rows(self, indices: Tensor) -> "Thumbnail":
        return Thumbnail(*(part[indices] for part in self))


class Thumbnails:
    """Thumbnails by content key, kept in the feature store in the folder `store` if given."""

    def __init__(self, store: Path | None) -> None:
        self.store = store
        recipe = {"thumbnails": [GREY_SIDE, COLOUR_SIDE]}
        self._stored = FeatureStore(store, recipe) if store else None
        self._known: dict[str, Thumbnail] = {}

    def add(self, key: str, source: ImageSource, image: Image.Image) -> None:
        """Take the thumbnail from `image`, which was decoded from `source`. Threads may call it."""
        if key in self._known:
            return
        small = image.resize((GREY_SIDE,) * 2, Image.Resampling.BICUBIC, reducing_gap=MARGIN)
        grey = np.array(small.convert("L"))
        colour = np.array(small.resize((COLOUR_SIDE,) * 2, Image.Resampling.BILINEAR))
        self._known[key] = thumbnail = Thumbnail(
            torch.from_numpy(grey)[None],
            torch.from_numpy(colour).permute(2, 0, 1),
            torch.tensor(sorted(_full_size(source, image))),
        )
        if self._stored:
            self._stored.put(key, thumbnail._asdict())

    def of(self, files: Mapping[str, list[str]]) -> dict[str, Thumbnail]:
        """The thumbnail of each key that has one, or of whose `files` one can still be read."""
        for key in files:
            if self._stored and key not in self._known and (row := self._stored.get(key)):
                self._known[key] = Thumbnail(**row)
        missing = [key for key in files if key not in self._known]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(lambda key: self._read(key, files[key]), missing))
        self.flush()
        return {key: self._known[key] for key in files if key in self._known}

    def flush(self) -> None:
        if self._stored:
            self._stored.flush()

    def _read(self, key: str, paths: list[str]) -> None:
        for path in paths:
            with suppress(OSError, ValueError):  # it has gone since it was encoded
                content = read_content(path)
                if image_key(content) == key:
                    with opened_image(content, min_side=MARGIN * GREY_SIDE) as image:
                        self.add(key, content, image)
                    return


def _full_size(source: ImageSource, decoded: Image.Image) -> tuple[int, int]:
    """A large image is decoded at a fraction of the size that its file states."""
    if isinstance(source, bytes):
        with suppress(OSError, ValueError):  # a format that Pillow does not read
            return identify(source).size
    return source.size if isinstance(source, Image.Image) else decoded.size
