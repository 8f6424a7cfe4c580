"""`fastta.label`: a whole set of images, labelled jointly."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch

from fastta.core.options import check_number
from fastta.io.classes import ClassList, ClassSource, TemplateSource
from fastta.io.inputs import Images, one_by_one
from fastta.io.labels import WITHOUT_OWN, Labels, Photos, read_labels
from fastta.jobs import defaults
from fastta.jobs.folder.class_names import fitting_prompts
from fastta.jobs.folder.labelled import Labelled
from fastta.jobs.near_copies import Thumbnails
from fastta.jobs.setup import OnProgress, Setup
from fastta.jobs.taught.file import Taught, load_taught
from fastta.jobs.team import ALONE, joined_team
from fastta.methods.joint.names import Threshold
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.models.encoded import Encoded, readable_rows
from fastta.models.encoder import ModelSource
from fastta.state.records import StrPath

_log = logging.getLogger(__name__)


def label(
    images: Images,
    classes: ClassSource | None = None,
    *,
    labels: StrPath | Sequence[StrPath] = (),
    start_from: StrPath | None = None,
    model: ModelSource | None = None,
    pretrained: StrPath | None = None,
    aux_model: ModelSource | None = defaults.AUX_MODEL,
    templates: TemplateSource | None = None,
    min_similarity: Threshold = "auto",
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

    `labels` is a CSV file of your own labels, a folder with a folder for each class, or several.
    Such a folder also gives the `classes` if they are left out. The answers that `fastta review`
    keeps for the images count too, unless `labels` is or holds "none".

    `start_from` is a file from `save`. It gives the classes, the models and all that was taught.

    `min_similarity` is "auto", a cosine or None. `progress(done, total)` is called as images are
    encoded. With `distributed`, the processes of torchrun share the encoding, and each gets the
    whole result. The other arguments are those of `fastta.Classifier`.
    """
    named = [labels] if isinstance(labels, str | os.PathLike) else list(labels)
    inputs = [images] if isinstance(images, str | os.PathLike) else []
    has_files = any(name != WITHOUT_OWN for name in named)
    earlier = load_taught(start_from)
    class_list, given = classes_for(classes, named, earlier), None
    # Anything but paths may be large, and is read only as it is encoded.
    if _are_paths(images) or distributed or has_files:
        listed: list[Any] = list(one_by_one(images))
        if not listed:
            raise ValueError(f"there are no images in {images!s}")
        images = listed
        if _are_paths(listed):
            given = read_labels(named, Photos(listed), class_list, inputs)
            for source in given.sources:
                _log.info(f"Using your labels in {source}")
        elif has_files:
            raise ValueError("a labels file needs images that are paths: use Labelled.teach")
    folder = Folder.read(images, class_list, templates, min_similarity, given, earlier)
    models: dict[str, Any] = {
        "model": model,
        "pretrained": pretrained,
        "device": device,
        "store": store,
    }
    models |= {"batch_size": batch_size, "workers": workers}
    # A default must not stand in the way of what `start_from` was made with.
    if aux_model != defaults.AUX_MODEL:
        models["aux_model"] = "none" if aux_model is None else aux_model
    if precision != "auto":
        models["precision"] = precision
    with joined_team() if distributed else nullcontext(ALONE) as team:
        return folder.label(folder.setup(**models, team=team), progress, backend)


def classes_for(
    classes: ClassSource | ClassList | None,
    labels: Sequence[StrPath],
    earlier: Taught | None = None,
) -> ClassList:
    """`classes`, or else those of `earlier`, or of the first folder among `labels`."""
    if classes is None and earlier:
        return earlier.classes
    source = next(filter(os.path.isdir, labels), None) if classes is None else classes
    if source is None:
        raise ValueError(
            "give the classes, such as cat,dog,fox, or a folder of class folders as labels"
        )
    return resolve_classes(source)


@dataclass(frozen=True)
class Folder:
    """What is to be labelled. It is read before any model, so that a mistake shows at once."""

    images: Images
    classes: ClassList
    templates: tuple[str, ...]
    min_similarity: Threshold
    given: Labels | None  # the user's own
    earlier: Taught | None  # what other folders have taught

    @classmethod
    def read(
        cls,
        images: Any,
        classes: ClassSource | ClassList,
        templates: TemplateSource | None,
        min_similarity: Threshold,
        given: Labels | None = None,
        earlier: Taught | None = None,
    ) -> "Folder":
        threshold: Any = None if min_similarity in ("none", -1) else min_similarity
        if threshold not in (None, "auto"):
            check_number("min_similarity", threshold, -1, 1)
        class_list = given.classes if given else resolve_classes(classes)
        if earlier:
            templates = templates or earlier.templates
            has_same_prompts = class_list.prompts(
                resolve_templates(templates)
            ) == earlier.classes.prompts(earlier.templates)
            if threshold == "auto" and earlier.min_similarity is not None and has_same_prompts:
                threshold = earlier.min_similarity
        return cls(images, class_list, resolve_templates(templates), threshold, given, earlier)

    def setup(self, **keywords: Any) -> Setup:
        """With the models that the keywords name, or else those of `earlier`, or the defaults."""
        if self.earlier:
            return Setup.restore(self.earlier.models, **keywords)
        return Setup(**{"aux_model": defaults.AUX_MODEL, **keywords})

    def answered(self) -> list[str]:
        """The hashes of the photos that have an answer, here or in `earlier`."""
        given = self.given or Labels(Photos([]), self.classes)
        before = self.earlier.answered_among(self.classes, given.changes) if self.earlier else ()
        return [*map(given.photos.hash, given.answers), *before]

    def label(self, setup: Setup, progress: OnProgress | None, backend: str = "auto") -> Labelled:
        from_answers = [
            *(self.given.changes.new if self.given else ()),
            *(self.earlier.classes.names if self.earlier else ()),
        ]
        prompts = fitting_prompts(setup, self.classes, self.templates, from_answers)
        thumbnails = Thumbnails(setup.store)
        encoded = self._encode(setup, progress, thumbnails)
        thumbnails.flush()
        given = self.given or Labels(Photos(encoded.paths), self.classes)
        encoded = _without_replaced(encoded, given.photos)
        if not readable_rows(encoded):
            raise ValueError(_nothing_read(encoded))
        options = {"min_similarity": self.min_similarity, "backend": backend}
        return Labelled(encoded, prompts, setup, options, given, thumbnails, self.earlier)

    def _encode(self, setup: Setup, progress: OnProgress | None, thumbnails: Thumbnails) -> Encoded:
        images: Any = self.images
        if not isinstance(images, list) or not (setup.team.size > 1 or _are_paths(images)):
            return setup.encode_all(images, progress, on_decoded=thumbnails.add)
        setup.team.check_agreement([setup.main.identity, len(images), self.classes.names])
        order = list(range(len(images)))
        if _are_paths(images):  # by name, so that their order can't change a feature's last bit
            order.sort(key=lambda row: os.fspath(images[row]))
        return setup.encode_rows(images.__getitem__, order, progress, on_decoded=thumbnails.add)


def _without_replaced(encoded: Encoded, photos: Photos) -> Encoded:
    """A file that was replaced after its label was matched gets an error, and not that label."""
    errors = list(encoded.errors)
    for row, key in enumerate(encoded._keys):
        if key and not photos.confirm(row, key):
            errors[row] = "the file was replaced while fastta read it"
            encoded.views[row] = torch.nan
    return replace(encoded, errors=errors)


def _are_paths(images: Images) -> bool:
    given = images if isinstance(images, list | tuple) else [images]
    return all(isinstance(image, str | os.PathLike) for image in given)


def _nothing_read(encoded: Encoded) -> str:
    if not len(encoded):
        return "there are no images"
    return (
        f"none of the images could be read: {encoded.paths[0] or 'the first'}: {encoded.errors[0]}"
    )
