"""`fastta.label`: a whole set of images, labelled jointly."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import torch

from fastta.collection import Threshold
from fastta.core.options import check_number
from fastta.core.storage import StrPath
from fastta.encoders.encoded import Encoded, joined, readable_rows, selected
from fastta.encoders.encoder import ModelSource
from fastta.encoders.location import DEFAULT_AUX_MODEL, DEFAULT_LABEL_MODEL
from fastta.encoders.models import Models
from fastta.encoders.pipeline import Pipeline
from fastta.encoders.sharing import Team, joined_team, own_device
from fastta.encoders.views import ViewOptions
from fastta.labelling.labelled import Labelled
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.sources.classes import ClassSource, TemplateSource
from fastta.sources.inputs import Images, one_by_one
from fastta.sources.labels import Photos, read_labels

Progress = Callable[[int, int], object]


def label(
    images: Images,
    classes: ClassSource,
    *,
    labels: StrPath | Sequence[StrPath] = (),
    model: ModelSource = DEFAULT_LABEL_MODEL,
    pretrained: StrPath | None = None,
    aux_model: ModelSource | None = DEFAULT_AUX_MODEL,
    templates: TemplateSource | None = None,
    min_similarity: Threshold = None,
    device: torch.device | str | None = None,
    precision: str = "auto",
    backend: str = "auto",
    batch_size: int | None = None,
    workers: int | None = None,
    store: StrPath | bool = True,
    progress: Progress | None = None,
    distributed: bool = False,
) -> Labelled:
    """Label a folder, or any other set of images, each with the help of the others.

    `labels` is a CSV file of your own labels, or several. `min_similarity` is a cosine, "auto" or
    None. `progress(done, total)` is called as images are encoded. With `distributed`, the processes
    of torchrun share the encoding, and each gets the whole result. The other arguments are those
    of `fastta.Classifier`.
    """
    if min_similarity not in (None, "auto"):  # now, and not after the encoding
        check_number("min_similarity", min_similarity, -1, 1)
    class_list, template_list = resolve_classes(classes), resolve_templates(templates)
    files = [labels] if isinstance(labels, str | os.PathLike) else list(labels)
    # Paths are listed now. Anything else may be large, and is read only as it is encoded.
    listed = list(one_by_one(images)) if _are_paths(images) or distributed or files else None
    if listed == []:
        raise ValueError(f"there are no images in {images!s}")
    given = None
    if files and listed:  # before the encoding, so that a mistake in them shows at once
        paths = [image for image in listed if isinstance(image, str | os.PathLike)]
        if len(paths) < len(listed):
            raise ValueError("a labels file needs images that are paths: use Labelled.teach")
        given = read_labels(files, Photos(paths), class_list)
    device = own_device(device) if distributed else device
    models = Models(model, pretrained, aux_model, device, precision, batch_size, workers, store)
    amended = given.classes if given else class_list
    text = models.main.encode_classes(amended, template_list)
    pipeline = models.pipeline(ViewOptions())

    if listed is None:
        encoded = _encode(pipeline, images, 0, progress)
    elif distributed:
        with joined_team() as team:
            team.check_agreement([models.settings()["identity"], len(listed), class_list.names])
            encoded = _encode_in_order(pipeline, listed, team, progress)
    else:
        encoded = _encode_in_order(pipeline, listed, Team(), progress)
    if not readable_rows(encoded):
        raise ValueError(_nothing_read(encoded))
    options = {"min_similarity": min_similarity, "backend": backend}
    labelled = Labelled(encoded, amended, template_list, text, models, options)
    if given:
        labelled._apply(given)
    return labelled


def _are_paths(images: Images) -> bool:
    given = images if isinstance(images, list | tuple) else [images]
    return all(isinstance(image, str | os.PathLike) for image in given)


def _encode_in_order(
    pipeline: Pipeline, images: list[Any], team: Team, progress: Progress | None
) -> Encoded:
    """Paths are encoded by name, so that their order can't change even a feature's last bit."""
    order = list(range(len(images)))
    if _are_paths(images):
        order.sort(key=lambda row: os.fspath(images[row]))
    own = order[team.rank :: team.size]
    shards = team.gather((own, _encode(pipeline, [images[row] for row in own], len(own), progress)))
    places = torch.tensor([row for rows, _ in shards for row in rows]).argsort().tolist()
    return selected(joined([shard for rows, shard in shards if rows]), places)


def _encode(pipeline: Pipeline, images: Images, total: int, progress: Progress | None) -> Encoded:
    batches, done = [], 0
    with closing(pipeline.run(images, to_the_end=True)) as stream:
        for batch in stream:
            batches.append(selected(batch, range(len(batch)), "cpu"))
            done += len(batch)
            if progress is not None:
                progress(done, max(done, total))
    return joined(batches)


def _nothing_read(encoded: Encoded) -> str:
    if not len(encoded):
        return "there are no images"
    return (
        f"none of the images could be read: {encoded.paths[0] or 'the first'}: {encoded.errors[0]}"
    )
