"""What a method steps on, from a feature file or from images, in any order."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from fastta.core.checks import unit_text
from fastta.core.tensors import unit
from fastta.evaluation.extraction import Extraction
from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.runner import Inputs
from fastta.io.features import Features
from fastta.io.store import Tensors
from fastta.jobs.setup import PLAIN, Setup
from fastta.methods.factory import MethodSpec
from fastta.methods.tuning.step import TuningOptions
from fastta.models.views import ViewOptions
from fastta.state.records import checksum


class FileFeed:
    """Features that were made earlier."""

    images = None

    def __init__(self, features: Features, place: str, device: torch.device) -> None:
        assert features.label is not None
        assert features.text is not None
        self._features, self._place = features, place
        self._text = unit_text(features.text).to(device)
        self.labels = features.label
        self.rows = torch.arange(len(self.labels))
        self.paths = features.paths
        self.classes = features.classes or [f"class {index}" for index in range(len(self._text))]
        if unusable := int(unit(features.image).isnan().any(1).sum()):
            message = f"{place}: {unusable} features are zero or not finite, and count as errors"
            warnings.warn(message, stacklevel=2)

    def prepare(self, methods: Iterable[MethodSpec]) -> None:
        for method in methods:
            self._column(method.views)

    def inputs(self, method: MethodSpec, order: Tensor) -> Inputs:
        features = unit(self._column(method.views)[order]).float()
        aux = None if self._features.aux is None else unit(self._features.aux[order]).float()
        return Inputs(self._text, self._features.logit_scale, features, aux)

    def describe(self) -> dict[str, Any]:
        tensors = {k: v for k, v in vars(self._features).items() if isinstance(v, Tensor)}
        own = {"logit_scale": self._features.logit_scale, "sha256": checksum("", tensors)}
        return {**self._features.origin, **own}

    def _column(self, views: ViewOptions) -> Tensor:
        if views.views == 1:
            return self._features.image
        held = self._features.origin.get("views", asdict(PLAIN))
        if self._features.pooled is None or asdict(views) != held:
            raise ValueError(
                f"{self._place} was made with {held}, not {asdict(views)}: "
                "run fastta embed with those, or evaluate the images"
            )
        return self._features.pooled


class ImageFeed:
    """Images, encoded for all methods at once. `rows` are those that could be read."""

    def __init__(self, images: ImageSet, name: str, setup: Setup, templates: Sequence[str]) -> None:
        self.images, self.paths = images, images.paths
        self.labels = torch.tensor(images.labels)
        self.rows = torch.arange(len(self.labels))
        self.classes = images.classes.names
        self._setup, self._templates = setup, templates
        self._extraction = Extraction(setup, images, templates, name)
        self._results: dict[tuple[ViewOptions, TuningOptions | None], dict[int, Tensors]] = {}

    def prepare(self, methods: Iterable[MethodSpec]) -> None:
        """Do once all the work that does not depend on the order."""
        passes: dict[ViewOptions, dict[TuningOptions | None, None]] = defaultdict(dict)
        if self._setup.aux:
            passes[PLAIN][None] = None
        for method in methods:
            # A prompt that is never reset waits for its order. A plain pass finds bad files for it.
            views, tuning = (PLAIN, None) if _ordered(method) else (method.views, method.tuning)
            passes[views][tuning] = None
        for views, tunings in passes.items():
            results = self._extraction.extract(self.rows.tolist(), views, list(tunings))
            self._results.update(zip(((views, t) for t in tunings), results, strict=True))
            readable = [row for row in self.rows.tolist() if row not in self._extraction.errors]
            self.rows = torch.tensor(readable, dtype=torch.int64)
        warn_of_unreadable(self.describe()["unreadable"])

    def inputs(self, method: MethodSpec, order: Tensor) -> Inputs:
        rows = order.tolist()
        if _ordered(method):
            (results,) = self._extraction.extract(rows, method.views, [method.tuning])
            for row in set(rows) - set(results):
                raise OSError(f"{self.images.paths[row]}: {self._extraction.errors[row]}")
        else:
            results = self._results[method.views, method.tuning]
        columns = {k: torch.stack([results[row][k] for row in rows]) for k in results[rows[0]]}
        seconds, peak_bytes = columns.get("cost", torch.zeros(1, 2)).T
        return Inputs(
            self._extraction.prompts(method.tuning).text,
            self._setup.main.logit_scale,
            columns["feature"],
            self._aux(rows),
            columns.get("cosines"),
            seconds.sum().item(),
            int(peak_bytes.max()),
        )

    def describe(self) -> dict[str, Any]:
        errors = sorted(self._extraction.errors.items())
        return {
            **self._setup.origin(),
            "templates": list(self._templates),
            "unreadable": {self.images.paths[row]: error for row, error in errors},
        }

    def _aux(self, rows: Sequence[int]) -> Tensor | None:
        if self._setup.aux is None:
            return None
        return torch.stack([self._results[PLAIN, None][row]["aux"] for row in rows])


Feed = FileFeed | ImageFeed


def warn_of_unreadable(errors: dict[str, str]) -> None:
    for path, error in errors.items():
        warnings.warn(f"leaving out {path}: {error}", stacklevel=2)


def _ordered(method: MethodSpec) -> bool:
    return method.tuning is not None and not method.tuning.episodic
