"""The text side of a method: class features, and what becomes of an image's views."""

import os
import warnings
from collections.abc import Sequence

from torch import Tensor

from fastta.io.classes import (
    ClassList,
    ClassSource,
    TemplateSource,
    read_classes,
    read_templates,
)
from fastta.methods.tuning.entropy import pool_views
from fastta.methods.tuning.step import TuningOptions
from fastta.methods.tuning.tuner import PromptTuner
from fastta.models.encoder import DEFAULT_TEMPLATES, Encoder
from fastta.models.open_clip.models import imagenet_classes, imagenet_templates

BUILT_IN_TEMPLATES = {"imagenet-7": 7, "imagenet-80": 80}


def resolve_classes(source: ClassSource | ClassList) -> ClassList:
    """As `read_classes`, with "imagenet" for the built-in names."""
    if isinstance(source, str) and source.strip().lower() == "imagenet":
        return ClassList.of(imagenet_classes())
    return read_classes(source)


def resolve_templates(source: TemplateSource | None) -> tuple[str, ...]:
    """As `read_templates`, with the built-in ensembles by name, and None for the default."""
    if source is None:
        return DEFAULT_TEMPLATES
    templates = []
    for item in [source] if isinstance(source, str | os.PathLike) else source:
        if isinstance(item, str) and item in BUILT_IN_TEMPLATES:
            templates += imagenet_templates(BUILT_IN_TEMPLATES[item])
        else:
            templates += read_templates(item)
    return read_templates(templates)


class Prompts:
    """Fixed prompts made from templates or, with `tuning`, a prompt tuned for each image."""

    def __init__(
        self,
        encoder: Encoder,
        classes: ClassList,
        templates: Sequence[str],
        tuning: TuningOptions | None,
    ) -> None:
        self._encoder = encoder
        self.tuner = None if tuning is None else PromptTuner(encoder, classes, tuning)
        self._adopt(classes, templates)

    @property
    def text(self) -> Tensor:
        """(C, d): the classes' features, before any tuning."""
        return self._fixed_text if self.tuner is None else self.tuner.text

    def set_classes(self, classes: ClassList, templates: Sequence[str]) -> None:
        if self.tuner is not None:
            self.tuner.set_classes(classes)
        self._adopt(classes, templates)

    def reduce(self, views: Tensor, *, update: bool = True) -> tuple[Tensor, Tensor | None]:
        """From (B, V, d): the (B, d) features for the cache, and any (B, C) tuned cosines."""
        if self.tuner is not None:
            return self.tuner.step(views, update=update)
        if views.shape[1] == 1:
            return views[:, 0], None
        return pool_views(views, self.text, self._encoder.logit_scale), None

    def _adopt(self, classes: ClassList, templates: Sequence[str]) -> None:
        if self.tuner is None:
            self._fixed_text = self._encoder.encode_classes(classes, templates)
        elif any(classes.descriptions) or tuple(templates) != DEFAULT_TEMPLATES:
            warnings.warn(
                "templates and descriptions are not used by this method: "
                "its option `prompt` sets the words before each class name",
                stacklevel=2,
            )
        self.classes, self.templates = classes, tuple(templates)
