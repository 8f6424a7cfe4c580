"""`fastta.label`: a whole set of images, labelled jointly."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from fastta.core.options import check_number
from fastta.io.classes import ClassList, ClassSource, TemplateSource
from fastta.io.inputs import Images, one_by_one
from fastta.io.labels import Labels, Photos, read_labels
from fastta.jobs import defaults
from fastta.jobs.folder.labelled import Labelled
from fastta.jobs.setup import OnProgress, Setup
from fastta.jobs.team import ALONE, joined_team
from fastta.methods.joint.collection import Threshold
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.models.encoded import Encoded, readable_rows
from fastta.models.encoder import ModelSource
from fastta.state.records import StrPath


def label(
    images: Images,
    classes: ClassSource,
    *,
    labels: StrPath | Sequence[StrPath] = (),
    model: ModelSource | None = None,
    pretrained: StrPath | None = None,
    aux_model: ModelSource | None = defaults.AUX_MODEL,
    templates: TemplateSource | None = None,
    min_similarity: Threshold = None,
    device: torch.device | str | None = None,
    precision: str = "auto",
    backend: str = "auto",
    batch_size: int | None = None,
    workers: int | None = None,
    store: StrPath | bool = True,
    progress: OnProgress | None = None,
    distributed: bool = False,
) -> Labelled:
    """Label a folder, or any other set of images, each with the help of the others.

    `labels` is a CSV file of your own labels, or several. `min_similarity` is a cosine, "auto" or
    None. `progress(done, total)` is called as images are encoded. With `distributed`, the processes
    of torchrun share the encoding, and each gets the whole result. The other arguments are those
    of `fastta.Classifier`.
    """
    # Anything but paths may be large, and is read only as it is encoded.
    files = [labels] if isinstance(labels, str | os.PathLike) else list(labels)
    if _are_paths(images) or distributed or files:
        listed = list(one_by_one(images))
        if not listed:
            raise ValueError(f"there are no images in {images!s}")
        images = listed
    folder = Folder.read(images, classes, templates, min_similarity, files)
    with joined_team() if distributed else nullcontext(ALONE) as team:
        running = (device, precision, batch_size, workers, store, team)
        return folder.label(Setup(model, pretrained, aux_model, *running), progress, backend)


@dataclass(frozen=True)
class Folder:
    """What is to be labelled. It is read before any model, so that a mistake shows at once."""

    images: Images
    classes: ClassList
    templates: tuple[str, ...]
    min_similarity: Threshold
    given: Labels | None  # the user's own

    @classmethod
    def read(
        cls,
        images: Any,
        classes: ClassSource | ClassList,
        templates: TemplateSource | None,
        min_similarity: Threshold,
        labels_files: Sequence[StrPath] = (),
    ) -> "Folder":
        if min_similarity not in (None, "auto"):
            check_number("min_similarity", min_similarity, -1, 1)
        class_list, given = resolve_classes(classes), None
        if labels_files:
            if not _are_paths(images):
                raise ValueError("a labels file needs images that are paths: use Labelled.teach")
            given = read_labels(labels_files, Photos(images), class_list)
            class_list = given.classes
        return cls(images, class_list, resolve_templates(templates), min_similarity, given)

    def label(self, setup: Setup, progress: OnProgress | None, backend: str = "auto") -> Labelled:
        prompts = setup.prompts(self.classes, self.templates)
        encoded = self._encode(setup, progress)
        if not readable_rows(encoded):
            raise ValueError(_nothing_read(encoded))
        options = {"min_similarity": self.min_similarity, "backend": backend}
        labelled = Labelled(encoded, prompts, setup, options)
        if self.given:
            labelled._apply(self.given)
        return labelled

    def _encode(self, setup: Setup, progress: OnProgress | None) -> Encoded:
        images: Any = self.images
        if not isinstance(images, list) or not (setup.team.size > 1 or _are_paths(images)):
            return setup.encode_all(images, progress)
        setup.team.check_agreement([setup.main.identity, len(images), self.classes.names])
        order = list(range(len(images)))
        if _are_paths(images):  # by name, so that their order can't change a feature's last bit
            order.sort(key=lambda row: os.fspath(images[row]))
        return setup.encode_rows(images.__getitem__, order, progress)


def _are_paths(images: Images) -> bool:
    given = images if isinstance(images, list | tuple) else [images]
    return all(isinstance(image, str | os.PathLike) for image in given)


def _nothing_read(encoded: Encoded) -> str:
    if not len(encoded):
        return "there are no images"
    return (
        f"none of the images could be read: {encoded.paths[0] or 'the first'}: {encoded.errors[0]}"
    )
