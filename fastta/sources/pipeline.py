"""Images to batches of features, with decoding, transfer and encoding overlapped.

Threads decode ahead. All of torch's work is queued by the caller's thread, so on the CPU it keeps
one thread pool. On CUDA the next batch is encoded on a side stream while the caller adapts.
"""

import functools
import itertools
import os
from collections.abc import Generator, Iterable, Sized
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from fastta.core.options import check_integer
from fastta.core.storage import StrPath
from fastta.encoders import Encoder, Views
from fastta.methods.registry import ViewOptions
from fastta.sources.images import ImageSource, read_image
from fastta.sources.prefetch import Prefetcher
from fastta.sources.store import FeatureStore, image_key

# A JPEG is decoded at no less than this many times the model's input size: enough for the smallest
# crop, and for a result that can't be told from resizing the whole photo.
DECODE_MARGIN = 4
VIEWS_A_BATCH = {"cuda": 256}
VIEWS_A_BATCH_ELSEWHERE = 32
MAX_BATCH_SIZE = 65_536
MAX_WORKERS = 256


@dataclass(frozen=True)
class Batch:
    paths: list[str | None]  # for each image; None for a PIL image
    errors: list[str | None]  # for each image
    features: Tensor  # (images without an error, views, d), on the encoder's device


@dataclass(frozen=True)
class _Item:
    """One image on its way. It ends with an error, pixels to encode, or stored features."""

    position: int
    source: ImageSource | None
    path: str | None
    error: str | None = None
    key: str | None = None
    pixels: Any = None
    stored: Tensor | None = None


@dataclass(frozen=True)
class _Launch:
    """A batch that the device may still be working on."""

    batch: Batch
    new_rows: dict[str, Tensor]
    done: Any  # a CUDA event, or None


class Pipeline:
    """Encodes the views of a stream of images. It holds no state, and threads can share it."""

    def __init__(
        self,
        encoder: Encoder,
        views: ViewOptions,
        *,
        batch_size: int | None = None,
        workers: int | None = None,
    ) -> None:
        self._encoder = encoder
        self._options = views if views.views != 1 else ViewOptions()
        self._views = Views(encoder, **asdict(views))
        if batch_size is None:
            at_once = VIEWS_A_BATCH.get(encoder.device.type, VIEWS_A_BATCH_ELSEWHERE)
            batch_size = max(1, at_once // views.views)
        if workers is None:
            workers = min(16, os.cpu_count() or 1)
        self.batch_size = check_integer("batch_size", batch_size, 1, MAX_BATCH_SIZE)
        self.workers = check_integer("workers", workers, 1, MAX_WORKERS)
        self._stream = None
        if encoder.device.type == "cuda":
            self._stream = torch.cuda.Stream(encoder.device)
            self._stream.wait_stream(torch.cuda.current_stream(encoder.device))

    def recipe(self) -> dict[str, Any]:
        """All that features depend on, apart from the image and its position."""
        encoder = self._encoder
        return {
            "encoder": encoder.identity,
            "precision": encoder.precision,
            **asdict(self._options),
        }

    def run(
        self,
        images: Iterable[ImageSource],
        positions: Iterable[int] | None = None,
        store: FeatureStore | None = None,
    ) -> Generator[Batch, None, None]:
        """Batches in order. `positions` seed the views, and count from 0 unless given.

        Images with a length are cut into batches at fixed places, so results are reproducible.
        Any other iterable may be a live feed, and a batch ends whenever it pauses.
        """
        prefetcher = Prefetcher(
            map(_claim, itertools.count() if positions is None else positions, images),
            functools.partial(self._decode, store=store),
            batch_size=self.batch_size,
            workers=self.workers,
            live=not isinstance(images, Sized),
        )
        with closing(prefetcher):
            ahead = None
            while launch := ahead or self._launch(prefetcher.take(), store):
                if launch.done is not None:
                    launch.done.synchronize()
                    stream = torch.cuda.current_stream(self._encoder.device)
                    launch.batch.features.record_stream(stream)
                if store is not None:
                    store.put_all({key: {"views": row} for key, row in launch.new_rows.items()})
                overlap = launch.done is not None and prefetcher.ready()
                ahead = self._launch(prefetcher.take(), store) if overlap else None
                yield launch.batch

    def open_store(self, folder: StrPath) -> FeatureStore:
        return FeatureStore(folder, self.recipe())

    def _decode(self, item: _Item, store: FeatureStore | None) -> _Item:
        if item.source is None:
            return item
        try:
            # Reading a device or a pipe to its end might never finish.
            if store is not None and (item.path is None or os.path.isfile(item.path)):
                place = f"-{item.position}" if self._options.views > 1 else ""
                item = _looked_up(replace(item, key=image_key(item.source) + place), store)
            if item.stored is None:
                assert item.source is not None
                image = read_image(item.source, min_side=DECODE_MARGIN * max(self._encoder.size))
                item = replace(item, pixels=self._views.prepare(image))
        except (OSError, ValueError, MemoryError) as error:
            item = replace(item, error=_cause(error))
        return replace(item, source=None)

    def _launch(self, items: list[_Item], store: FeatureStore | None) -> _Launch | None:
        if not items:
            return None
        # A copy of an earlier image may have been stored since. Looking again here, in order,
        # keeps the threads' timing from deciding what is encoded together.
        good = [_looked_up(item, store) for item in items if item.error is None]
        stream = self._stream
        with nullcontext() if stream is None else torch.cuda.stream(stream):
            features, new_rows = self._encode(good)
            done = None if stream is None else stream.record_event()
        batch = Batch([item.path for item in items], [item.error for item in items], features)
        return _Launch(batch, new_rows, done)

    def _encode(self, items: list[_Item]) -> tuple[Tensor, dict[str, Tensor]]:
        """The features of `items`, and a CPU copy of those that the store lacks."""
        device = self._encoder.device
        if not items:
            return torch.empty(0, self._options.views, 0, device=device), {}
        # Copies of one image share a key and are encoded once, as they would be across batches.
        names = [item.key or index for index, item in enumerate(items)]
        fresh = {n: item for n, item in zip(names, items, strict=True) if item.stored is None}
        rows = {n: i.stored for n, i in zip(names, items, strict=True) if i.stored is not None}
        if not fresh:
            return torch.stack([rows[name] for name in names]).to(device), {}

        todo = list(fresh.values())
        features = self._views.encode([i.pixels for i in todo], [i.position for i in todo])
        new_rows = {}
        if any(item.key for item in todo):
            copies = features.to("cpu", non_blocking=device.type == "cuda")
            new_rows = {item.key: row for item, row in zip(todo, copies, strict=True) if item.key}
        if len(todo) < len(items):
            rows |= zip(fresh, features, strict=True)
            features = torch.stack([rows[name].to(device) for name in names])
        return features, new_rows


def _claim(position: int, source: ImageSource) -> _Item:
    """Take an image from the stream, whose owner may close or reuse it on making the next."""
    if isinstance(source, str | os.PathLike):
        return _Item(position, source, os.fspath(source))
    if not isinstance(source, Image.Image):
        raise TypeError(f"an image must be a path or a PIL image, not {type(source).__name__}")
    try:
        return _Item(position, read_image(source), None)
    except ValueError as error:
        return _Item(position, None, None, error=_cause(error))


def _looked_up(item: _Item, store: FeatureStore | None) -> _Item:
    if store is None or item.key is None or item.stored is not None:
        return item
    row = store.get(item.key)
    return replace(item, stored=row["views"]) if row else item


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
