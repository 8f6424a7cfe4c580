"""Images in, predictions out."""

import itertools
import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from operator import index
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from fastta.core.options import check_choice, check_flag
from fastta.core.storage import Record, StrPath, read_record, write_record
from fastta.encoders import Encoder
from fastta.encoders.open_clip.models import DEFAULT_WEIGHTS
from fastta.methods.adapter import Adapter
from fastta.methods.prompts import Prompts, resolve_classes, resolve_templates
from fastta.methods.registry import CUSTOM, METHOD_NAMES, CacheMaker, choose_method
from fastta.model_setup import Setup
from fastta.prediction import Prediction
from fastta.sources.classes import ClassList, ClassSource, TemplateSource, class_key
from fastta.sources.images import ImageSource, find_images
from fastta.sources.pipeline import Batch, Pipeline

__all__ = ["Classifier", "Prediction"]

Images = ImageSource | Iterable[ImageSource]


class Classifier:
    """Labels images with an open_clip model, and adapts to them as they go by.

    `method` is a method's name, or a callable that makes a cache from text features. Further
    keywords are the method's options. Threads can share a Classifier. See docs/classifier.md.
    """

    def __init__(
        self,
        classes: ClassSource,
        *,
        model: StrPath = "ViT-B-16",
        pretrained: StrPath | None = DEFAULT_WEIGHTS,
        method: str | CacheMaker = "rose",
        templates: TemplateSource | None = None,
        min_similarity: float | None = None,
        device: torch.device | str | None = None,
        precision: str = "auto",
        backend: str = "auto",
        batch_size: int | None = None,
        workers: int | None = None,
        **options: Any,
    ) -> None:
        name = CUSTOM if callable(method) else check_choice("method", method, METHOD_NAMES)
        chosen = choose_method(name, options)
        class_list, template_list = resolve_classes(classes), resolve_templates(templates)
        setup = Setup(
            os.fspath(model), os.fspath(pretrained or DEFAULT_WEIGHTS), precision, batch_size
        )
        encoder = setup.load_encoder(device)
        prompts = Prompts(encoder, class_list, template_list, chosen.tuning)
        if callable(method):
            cache = method(prompts.text.clone())
            if not hasattr(cache, "step"):
                raise TypeError(f"method must make a cache with a step method, not {cache!r}")
        else:
            cache = chosen.make_cache(prompts.text, encoder.logit_scale, backend)
        self._assemble(setup, encoder, Adapter(encoder, chosen, prompts, cache), workers)
        if min_similarity is not None:
            self.min_similarity = min_similarity

    def classify(self, images: Images, *, adapt: bool = True) -> Iterator[Prediction]:
        """A prediction for each path or PIL image, lazily and in the order given.

        It learns a batch at a time, so stopping early leaves it having learned from the rest of
        the current batch too. With `adapt=False` it learns nothing.
        """
        return self._classify(_as_stream(images), check_flag("adapt", adapt))

    def teach(self, images: Images, labels: Iterable[str | int] | str | int) -> None:
        """Learn from labelled examples. A label is a class's name or its index."""
        teach = self._adapter.cache_method("teach")
        listed = list(_as_stream(images))
        if not listed and isinstance(images, str | os.PathLike):
            raise ValueError(f"there are no images in {images}")
        if isinstance(labels, str) or not isinstance(labels, Iterable):
            labels = [labels] * len(listed)
        given = list(labels)
        if len(given) != len(listed):
            raise ValueError(f"there are {len(listed)} images but {len(given)} labels")
        with self._lock:
            indices = _indices(given, self._adapter.prompts.classes)
            if listed:
                teach(self._features(listed), indices)

    def calibrate(self, images: Images, *, keep: float = 0.95) -> float:
        """Set `min_similarity` to keep about that share of images like these, and return it."""
        with self._lock:
            return self._adapter.calibrate(self._features(list(_as_stream(images))), keep)

    def set_classes(self, classes: ClassSource, *, templates: TemplateSource | None = None) -> None:
        """Add, remove and reorder classes, keeping what was learned for the names that stay."""
        with self._lock:
            kept = self._adapter.prompts.templates
            chosen = kept if templates is None else resolve_templates(templates)
            self._adapter.set_classes(resolve_classes(classes), chosen)

    def reset(self) -> None:
        """Forget the images seen and the examples taught."""
        with self._lock:
            self._adapter.reset()

    def save(self, path: StrPath) -> None:
        """Write the settings and all that was learned, but not the model's weights."""
        write_record(path, self._record())

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        model: StrPath | None = None,
        pretrained: StrPath | None = None,
        device: torch.device | str | None = None,
        backend: str = "auto",
    ) -> "Classifier":
        """As `fastta.load`, and `model` and `pretrained` say where the same model is now."""
        record = read_record(path)
        try:
            return cls._restore(record, device, backend, model=model, pretrained=pretrained)
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None

    @property
    def classes(self) -> tuple[str, ...]:
        return self._adapter.prompts.classes.names

    @property
    def method(self) -> str:
        """The method's name, which is "custom" for a callable."""
        return self._adapter.method.name

    @property
    def cache(self) -> Any:
        """The method's cache, or None for zero-shot and TPT."""
        return self._adapter.cache

    @property
    def device(self) -> torch.device:
        return self._encoder.device

    @property
    def min_similarity(self) -> float | None:
        """An image whose `similarity` is lower gets no label and never enters the cache."""
        return self._adapter.min_similarity

    @min_similarity.setter
    def min_similarity(self, value: float | None) -> None:
        with self._lock:
            self._adapter.min_similarity = value

    def __repr__(self) -> str:
        return f"<Classifier: {len(self.classes)} classes, {self.method} on {self._setup.model}>"

    def _assemble(
        self, setup: Setup, encoder: Encoder, adapter: Adapter, workers: int | None
    ) -> None:
        method = adapter.method
        self._pipeline = Pipeline(
            encoder, method.views, batch_size=setup.batch_size, workers=workers
        )
        batch_size = setup.batch_size and self._pipeline.batch_size  # checked, and a plain int
        self._setup = replace(setup.anchored(), batch_size=batch_size)
        self._encoder, self._adapter = encoder, adapter
        self._lock = threading.RLock()
        if method.warning:
            warnings.warn(method.warning, stacklevel=3)

    def _classify(self, images: Iterable[ImageSource], adapt: bool) -> Iterator[Prediction]:
        with closing(self._pipeline.run(images, self._positions(adapt))) as batches:
            for batch in batches:
                yield from self._predict(batch, adapt)

    def _positions(self, adapt: bool) -> Iterator[int]:
        """Without adaptation the stream stands still, so the images' order changes nothing."""
        return itertools.count(self._adapter.position, 1 if adapt else 0)

    def _predict(self, batch: Batch, adapt: bool) -> list[Prediction]:
        outcomes = list(zip(batch.paths, batch.errors, strict=True))
        readable = [path for path, error in outcomes if error is None]
        with self._lock:
            scores = self._adapter.step(batch.features, adapt) if readable else None
            if adapt:
                self._adapter.position += len(outcomes)
            scored = iter(scores.predictions(self.classes, readable) if scores else ())
        return [Prediction(path=path, error=e) if e else next(scored) for path, e in outcomes]

    def _features(self, images: list[ImageSource]) -> Tensor:
        """(N, d) features as the cache would get them. Every image must be readable."""
        if not images:
            raise ValueError("there are no images")
        features = []
        with closing(self._pipeline.run(images)) as batches:
            for batch in batches:
                for path, error in zip(batch.paths, batch.errors, strict=True):
                    if error:
                        raise ValueError(f"{path or 'an image'} can't be read: {error}")
                features.append(self._adapter.prompts.reduce(batch.features, update=False)[0])
        return torch.cat(features)

    def _record(self) -> Record:
        with self._lock:
            record = self._adapter.record()
        model = {"setup": asdict(self._setup), "identity": self._encoder.identity}
        return replace(record, settings=record.settings | model)

    @classmethod
    def _restore(
        cls,
        record: Record,
        device: torch.device | str | None,
        backend: str,
        workers: int | None = None,
        **changes: Any,
    ) -> "Classifier":
        """`changes` are fields of the setup, where None keeps the saved value."""
        if record.kind != "classifier":
            raise ValueError(f"it holds {record.kind!r}, not a classifier")
        saved = Setup(**record.settings["setup"])
        setup = saved.amended(**changes)
        encoder = setup.load_encoder(device)
        if encoder.identity != record.settings["identity"]:
            raise ValueError(
                f"it was made with another model: {saved.model} as it was then had other "
                f"weights or preprocessing than {setup.model} has now"
            )
        classifier = cls.__new__(cls)
        classifier._assemble(setup, encoder, Adapter.restore(record, encoder, backend), workers)
        return classifier


def _as_stream(images: Images) -> Iterable[ImageSource]:
    """One image, or one folder, stands for a list."""
    if isinstance(images, str | os.PathLike):
        return list(find_images([images]))
    return [images] if isinstance(images, Image.Image) else images


def _indices(labels: Iterable[str | int], classes: ClassList) -> list[int]:
    by_name = {class_key(name): i for i, name in reversed(list(enumerate(classes.names)))}
    indices = []
    for label in labels:
        found = by_name.get(class_key(label), -1) if isinstance(label, str) else index(label)
        if not 0 <= found < len(classes.names):
            raise ValueError(f"the label {label!r} is not one of the classes")
        indices.append(found)
    return indices
