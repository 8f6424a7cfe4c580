"""`fastta.label`: a whole set of images, labelled jointly."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Any, overload

import torch

from fastta.caches.threshold import threshold_from
from fastta.collection import Collection, Threshold
from fastta.core.options import check_number
from fastta.core.storage import StrPath
from fastta.core.tensors import product
from fastta.encoders.encoded import Encoded, joined, readable_rows, selected, without_errors
from fastta.encoders.encoder import ModelSource
from fastta.encoders.location import DEFAULT_AUX_MODEL, DEFAULT_LABEL_MODEL
from fastta.encoders.models import Models
from fastta.encoders.pipeline import Pipeline
from fastta.encoders.sharing import Team, joined_team, own_device
from fastta.encoders.views import ViewOptions
from fastta.methods.prompts import resolve_classes, resolve_templates
from fastta.prediction import Prediction, predictions_from
from fastta.sources.classes import ClassList, ClassSource, TemplateSource
from fastta.sources.inputs import Images, one_by_one

Progress = Callable[[int, int], object]

_ROWS_AT_ONCE = 4096


def label(
    images: Images,
    classes: ClassSource,
    *,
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
) -> "Labelled":
    """Label a folder, or any other set of images, each with the help of the others.

    `min_similarity` is a cosine, "auto" or None. `progress(done, total)` is called as images are
    encoded. With `distributed`, the processes of torchrun share the encoding, and each gets the
    whole result. The other arguments are those of `fastta.Classifier`.
    """
    if min_similarity not in (None, "auto"):  # now, and not after the encoding
        check_number("min_similarity", min_similarity, -1, 1)
    class_list, template_list = resolve_classes(classes), resolve_templates(templates)
    # Paths are listed now. Anything else may be large, and is read only as it is encoded.
    listed = list(one_by_one(images)) if _are_paths(images) or distributed else None
    if listed == []:
        raise ValueError(f"there are no images in {images!s}")
    device = own_device(device) if distributed else device
    models = Models(model, pretrained, aux_model, device, precision, batch_size, workers, store)
    text = models.main.encode_classes(class_list, template_list)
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
    return Labelled(encoded, class_list, template_list, text, models, options)


class Labelled(Sequence[Prediction]):
    """A Prediction for each image, in the order given. They follow changes to `collection`."""

    def __init__(
        self,
        encoded: Encoded,
        classes: ClassList,
        templates: Sequence[str],
        text: torch.Tensor,
        models: Models,
        options: dict[str, Any],
    ) -> None:
        self.paths, self._errors, self._encoded = encoded.paths, encoded.errors, encoded
        self._classes, self._templates, self._text = classes, templates, text
        self._models, self._options = models, options

    @cached_property
    def collection(self) -> Collection:
        """The images' features, in the same order."""
        encoder = self._models.main
        encoded = selected(vars(self).pop("_encoded"), range(len(self)), encoder.device)
        options = {"aux": encoded.aux, "logit_scale": encoder.logit_scale, **self._options}
        return Collection(encoded.features, self._text, **options)

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classes.names

    def set_classes(
        self, classes: ClassSource, previous: Sequence[int | None] | None = None
    ) -> None:
        """Change the classes. Labels follow their names or, for a renaming, `previous`.

        `previous[i]` is the old index of new class i, or None if it is new.
        """
        new = resolve_classes(classes)
        text = self._models.main.encode_classes(new, self._templates)
        self.collection.set_classes(
            text, new.indices_in(self._classes) if previous is None else previous
        )
        self._classes, self._text = new, text

    def calibrate(self, images: Images, *, keep: float = 0.95) -> float:
        """Set the threshold to keep about that share of images like these, and return it."""
        pipeline = self._models.pipeline(ViewOptions(), with_aux=False)
        features = without_errors(joined(list(pipeline.run(images)))).features
        threshold = threshold_from(product(features, self._text).amax(-1), keep)
        self.collection.min_similarity = threshold
        return threshold

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[Prediction]:
        return self._predictions(range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Prediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[Prediction]: ...
    def __getitem__(self, index: int | slice) -> Prediction | list[Prediction]:
        rows = range(len(self))[index]
        return (
            list(self._predictions(rows))
            if isinstance(rows, range)
            else next(self._predictions([rows]))
        )

    def __repr__(self) -> str:
        return f"<Labelled: {len(self):,} images, {len(self.classes):,} classes>"

    def _predictions(self, rows: Sequence[int]) -> Iterator[Prediction]:
        collection = self.collection
        columns = (collection.logits, collection.similarity, collection.rejected)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = list(rows[start : start + _ROWS_AT_ONCE])
            logits, similarity, rejected = (column[some] for column in columns)
            paths = [self.paths[row] for row in some]
            made = predictions_from(
                logits, similarity, rejected, None, names=self.classes, paths=paths
            )
            for row, prediction in zip(some, made, strict=True):
                error = self._errors[row]
                yield Prediction(path=prediction.path, error=error) if error else prediction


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
    with closing(pipeline.run(images)) as stream:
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
