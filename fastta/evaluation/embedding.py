"""Feature files from images, with the encoding shared among the processes of torchrun."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace

import torch

from fastta.core.labels import NO_CLASS
from fastta.evaluation.datasets import Source
from fastta.evaluation.layouts import ImageSet
from fastta.io.features import Features
from fastta.jobs.setup import OnProgress, Setup
from fastta.models.encoded import Encoded, readable_rows, selected
from fastta.models.views import ViewOptions


def choose_views(source: Source, count: int | None, augmix: bool | None) -> ViewOptions:
    """The source's own views, with what the user changed, or an error if it can't be embedded."""
    if not isinstance(source.content, ImageSet):
        raise ValueError(f"{source.place} holds features already, not images")
    own = source.views
    views = ViewOptions(views=count or own.views, augmix=own.augmix if augmix is None else augmix)
    if views.views == 1:
        return ViewOptions()
    if not source.content.classes.names:
        raise ValueError("views are pooled by confidence, which needs classes: give --classes")
    return views


def embed(
    source: Source,
    setup: Setup,
    templates: Sequence[str],
    views: ViewOptions,
    progress: OnProgress | None = None,
) -> Features:
    """The features of a source's readable images."""
    images = source.content
    assert isinstance(images, ImageSet)
    hashes = [setup.origin().get(name) for name in ("encoder", "aux_encoder", "precision")]
    data = [images.classes.names, images.labels, _file_names(images)]
    setup.team.check_agreement([*hashes, asdict(views), templates, *data])

    prompts = setup.prompts(images.classes, templates) if images.classes.names else None
    order = range(len(images.paths))
    encoded = setup.encode_rows(images.image, order, progress)
    rows = readable_rows(encoded)
    if not rows:
        raise ValueError(f"none of the images in {source.place} could be read: {encoded.errors[0]}")
    readable, pooled = selected(encoded, rows), None
    if prompts and views.views > 1:

        def pool(batch: Encoded) -> Encoded:
            return replace(batch, views=prompts.reduce(batch.views)[0][:, None])

        pooled = setup.encode_rows(images.image, rows, progress, views=views, reduce=pool).features
    labels = torch.tensor(images.labels)[rows]
    errors = zip(images.paths, encoded.errors, strict=True)
    return Features(
        image=readable.features,
        aux=readable.aux,
        pooled=pooled,
        label=labels if (labels != NO_CLASS).any() else None,
        text=prompts.text.cpu() if prompts else None,
        classes=list(images.classes.names) or None,
        logit_scale=setup.main.logit_scale,
        paths=[images.paths[row] for row in rows],
        origin={
            **setup.origin(),
            "templates": list(templates),
            "views": asdict(views),
            "benchmark": source.benchmark,
            "official": source.official,
            "unreadable": {path: error for path, error in errors if error},
        },
    )


def _file_names(images: ImageSet) -> list[str]:
    """Without their folders, which may be mounted elsewhere on each host."""
    return [os.path.basename(path) for path in images.paths]
