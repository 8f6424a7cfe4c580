"""Images to what each method steps on. Views are encoded once for all who read them."""

import functools
import hashlib
import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from fastta.core.storage import StrPath, checksum
from fastta.encoders import Encoder, PromptTuner, TuningOptions, load_encoder, pool_views
from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.meter import PeakMemory, clock
from fastta.methods.registry import ViewOptions
from fastta.sources.classes import ClassList
from fastta.sources.images import ImageSource
from fastta.sources.pipeline import Pipeline
from fastta.sources.store import FeatureStore, Tensors, default_folder, image_key


@dataclass(frozen=True)
class Workshop:
    """A model, with how to run it and where to keep what it makes."""

    encoder: Encoder
    origin: dict[str, Any]  # the model, as the user named it and by its hash
    store: Path | None
    batch_size: int | None
    workers: int | None

    def pipeline(self, views: ViewOptions) -> Pipeline:
        return Pipeline(self.encoder, views, batch_size=self.batch_size, workers=self.workers)


def open_workshop(
    model: str,
    pretrained: str | None,
    device: str | torch.device | None,
    precision: str,
    store: StrPath | bool,
    batch_size: int | None,
    workers: int | None,
) -> Workshop:
    encoder = load_encoder(model, pretrained, device, precision)
    named = {"model": str(model), "pretrained": pretrained and str(pretrained)}
    origin = {**named, "encoder": encoder.identity, "precision": encoder.precision}
    folder = default_folder() if store is True else Path(store) if store else None
    return Workshop(encoder, origin, folder, batch_size, workers)


class Extraction:
    """The work on one set of images. An image's views are seeded by its row, in every order."""

    def __init__(
        self, workshop: Workshop, images: ImageSet, templates: Sequence[str], name: str
    ) -> None:
        self.errors: dict[int, str] = {}  # by row
        self._workshop, self._encoder = workshop, workshop.encoder
        self._images, self._templates, self._name = images, templates, name
        self._tuners: dict[TuningOptions, PromptTuner] = {}
        self._keys: dict[int, str | None] = {}

    def text(self, tuning: TuningOptions | None) -> Tensor:
        """(C, d): the classes' features, before any tuning."""
        return self._fixed_text if tuning is None else self._tuner(tuning).text

    def extract(
        self, rows: Sequence[int], views: ViewOptions, tunings: Sequence[TuningOptions | None]
    ) -> list[dict[int, Tensors]]:
        """For each of `tunings` (None pools the views), the results by row, in one pass.

        A result holds the "feature", any tuned "cosines", and the "cost" in seconds and bytes.
        """
        pipeline = self._workshop.pipeline(views)
        with ExitStack() as stack:
            stores = [self._result_store(pipeline, views, tuning) for tuning in tunings]
            found = [self._recall(store, rows, pipeline.workers) for store in stores]
            for tuning, store in zip(tunings, stores, strict=True):
                if store is not None:
                    stack.enter_context(store)
                if tuning is not None:
                    self._tuner(tuning).reset()
            missing = [row for row in rows if not all(row in results for results in found)]
            for batch_rows, features in self._encoded(pipeline, missing, stack):
                for tuning, store, results in zip(tunings, stores, found, strict=True):
                    new = [index for index, row in enumerate(batch_rows) if row not in results]
                    for index, result in zip(new, self._reduce(features[new], tuning), strict=True):
                        results[batch_rows[index]] = result
                        if store is not None and (key := self._keys[batch_rows[index]]):
                            store.put(key, result)
        return found

    def _encoded(
        self, pipeline: Pipeline, rows: Sequence[int], stack: ExitStack
    ) -> Iterator[tuple[list[int], Tensor]]:
        """Batches of the readable rows, with their views' features."""
        if not rows:
            return
        folder = self._workshop.store
        store = None if folder is None else stack.enter_context(pipeline.open_store(folder))
        bar = tqdm(total=len(rows), desc=self._name, unit="image", disable=None, leave=False)
        stack.enter_context(bar)
        remaining = iter(rows)
        for batch in pipeline.run(_Selection(self._images, rows), rows, store):
            errors = {next(remaining): error for error in batch.errors}
            self.errors.update({row: error for row, error in errors.items() if error})
            yield [row for row, error in errors.items() if not error], batch.features
            bar.update(len(errors))

    def _reduce(self, views: Tensor, tuning: TuningOptions | None) -> list[Tensors]:
        if not len(views):
            return []
        if tuning is None and views.shape[1] == 1:
            return [{"feature": feature} for feature in views[:, 0].cpu()]
        device, text = self._encoder.device, self.text(tuning)
        with PeakMemory(device) as memory:
            start = clock(device)
            if tuning is None:
                made = {"feature": pool_views(views, text, self._encoder.logit_scale)}
            else:
                feature, cosines = self._tuner(tuning).step(views)
                made = {"feature": feature, "cosines": cosines}
            seconds = clock(device) - start
        made = {name: tensor.cpu() for name, tensor in made.items()}
        cost = torch.tensor([seconds / len(views), memory.bytes], dtype=torch.float64)
        return [{"cost": cost, **{k: t[i] for k, t in made.items()}} for i in range(len(views))]

    def _result_store(
        self, pipeline: Pipeline, views: ViewOptions, tuning: TuningOptions | None
    ) -> FeatureStore | None:
        """None where there is nothing to reduce, or where a result depends on the order."""
        folder = self._workshop.store
        if folder is None or (views.views == 1 if tuning is None else not tuning.episodic):
            return None
        if tuning is None:
            recipe = {"pooled by": _digest(self._images.classes, self._templates)}
        else:
            start = {"context": self._tuner(tuning).state_dict()["start"]}
            described = json.dumps([vars(tuning), self._images.classes.names], default=str)
            recipe = {"tuned by": checksum(described, start)}
        return FeatureStore(folder, {**pipeline.recipe(), **recipe})

    def _recall(
        self, store: FeatureStore | None, rows: Sequence[int], workers: int
    ) -> dict[int, Tensors]:
        if store is None:
            return {}
        unknown = [row for row in rows if row not in self._keys]
        with ThreadPoolExecutor(workers) as threads:
            self._keys.update(zip(unknown, threads.map(self._key, unknown), strict=True))
        recalled = {row: store.get(key) for row in rows if (key := self._keys[row])}
        return {row: result for row, result in recalled.items() if result}

    def _key(self, row: int) -> str | None:
        image = self._images.image(row)
        try:
            readable = not isinstance(image, Path) or image.is_file()
            return f"{image_key(image)}-{row}" if readable else None
        except OSError:  # the pipeline reports it
            return None

    def _tuner(self, tuning: TuningOptions) -> PromptTuner:
        if tuning not in self._tuners:
            self._tuners[tuning] = PromptTuner(self._encoder, self._images.classes, tuning)
        return self._tuners[tuning]

    @functools.cached_property
    def _fixed_text(self) -> Tensor:
        """Kept in the store too: ImageNet with 80 templates is 80,000 prompts."""
        encoder, classes, folder = self._encoder, self._images.classes, self._workshop.store
        if folder is None:
            return encoder.encode_classes(classes, self._templates)
        prompts = _digest(classes, self._templates)
        recipe = {"encoder": encoder.identity, "precision": encoder.precision, "text": prompts}
        with FeatureStore(folder, recipe) as store:
            if row := store.get("classes"):
                return row["text"].to(encoder.device)
            text = encoder.encode_classes(classes, self._templates)
            store.put("classes", {"text": text})
        return text


@dataclass(frozen=True)
class _Selection:
    """Some of a set's images, made one by one. Its length tells the pipeline that it is no feed."""

    images: ImageSet
    rows: Sequence[int]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[ImageSource]:
        return map(self.images.image, self.rows)


def _digest(classes: ClassList, templates: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(classes.prompts(templates)).encode()).hexdigest()
