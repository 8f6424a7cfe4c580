"""`fastta.label`: a whole set of images, labelled jointly."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from fastta.core.options import check_number
from fastta.io.classes import ClassList, ClassSource, TemplateSource
from fastta.io.inputs import Images
from fastta.io.labels import Labels, Photos, read_labels
from fastta.jobs import defaults
from fastta.jobs.folder.cascade import reading_for
from fastta.jobs.folder.class_names import fitting_prompts
from fastta.jobs.folder.job import FolderJob, as_paths, templates_for, with_answers
from fastta.jobs.folder.labelled import Labelled
from fastta.jobs.folder.reading import Part, Reading
from fastta.jobs.setup import OnProgress, Setup, without_defaults
from fastta.jobs.taught.file import Taught, load_taught
from fastta.methods.joint.names import Threshold
from fastta.methods.prompts import Prompts, resolve_classes
from fastta.models.encoder import ModelSource
from fastta.state.records import StrPath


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
    named, earlier = as_paths(labels), load_taught(start_from)
    class_list = classes_for(classes, named, earlier)
    images, given = with_answers(images, named, read_labels, class_list, store, distributed)
    folder = Folder.read(images, class_list, templates, min_similarity, given, earlier)
    models = without_defaults(
        model=model,
        pretrained=pretrained,
        aux_model=aux_model,
        device=device,
        precision=precision,
        batch_size=batch_size,
        workers=workers,
        store=store,
    )
    return replace(folder, backend=backend).run(progress, distributed=distributed, **models)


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
class Folder(FolderJob[Labelled]):
    images: Images
    classes: ClassList
    templates: tuple[str, ...]
    min_similarity: Threshold
    given: Labels | None  # the user's own
    earlier: Taught | None
    typical: Sequence[Path]  # images that do belong to the classes, to set the threshold from
    backend: str = "auto"

    @classmethod
    def read(
        cls,
        images: Any,
        classes: ClassSource | ClassList,
        templates: TemplateSource | None,
        min_similarity: Threshold,
        given: Labels | None = None,
        earlier: Taught | None = None,
        typical: Sequence[Path] = (),
    ) -> "Folder":
        threshold: Any = None if min_similarity in ("none", -1) else min_similarity
        if threshold not in (None, "auto"):
            check_number("min_similarity", threshold, -1, 1)
        class_list = given.classes if given else resolve_classes(classes)
        wordings = templates_for(templates, earlier)
        if earlier and threshold == "auto" and earlier.min_similarity is not None:
            has_same_prompts = class_list.prompts(wordings) == earlier.classes.prompts(
                earlier.templates
            )
            threshold = earlier.min_similarity if has_same_prompts else threshold
        return cls(images, class_list, wordings, threshold, given, earlier, typical)

    def answered(self) -> list[str]:
        """The hashes of the photos that have an answer, here or in `earlier`."""
        given = self.given or Labels(Photos([]), self.classes)
        before = self.earlier.answered_among(self.classes, given.changes) if self.earlier else ()
        return [*map(given.photos.hash, given.answers), *before]

    def _plan(self, setup: Setup) -> tuple[Reading, Callable[[Part], Labelled]]:
        setup.team.check_agreement([self.classes.names])
        from_answers = [
            *(self.given.changes.new if self.given else ()),
            *(self.earlier.classes.names if self.earlier else ()),
        ]
        prompts = fitting_prompts(setup, self.classes, self.templates, from_answers)
        photos, answered = (self.given.photos, self.given.answers) if self.given else (None, {})
        reading = reading_for(setup, self.images, photos, prompts.text, answered)
        return reading, partial(self._labelled, setup, prompts)

    def _labelled(self, setup: Setup, prompts: Prompts, part: Part) -> Labelled:
        given = self.given or Labels(part.photos, self.classes)
        options = {"min_similarity": self.min_similarity, "backend": self.backend}
        labelled = Labelled(part, prompts, setup, options, given, self.earlier)
        if self.typical:
            labelled.calibrate(self.typical)
        return labelled
