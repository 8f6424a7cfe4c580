"""`fastta.Collection`: the features of a whole set of images, labelled jointly."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.checks import check_floats, check_previous, check_rows, unit_text
from fastta.core.labels import NO_CLASS, renumbered
from fastta.core.options import check_integer, check_number
from fastta.core.tensors import EqualClasses, product, unit
from fastta.io.records import write_record
from fastta.methods.joint import mathematics as joint
from fastta.methods.joint import questions, strays
from fastta.methods.joint.graph import NeighbourGraph, Whitening, embed
from fastta.methods.joint.kernels import KernelBackend
from fastta.methods.joint.points import DistinctImages, as_spaces, is_usable
from fastta.methods.joint.search import find_neighbours
from fastta.methods.joint.settings import JointSettings
from fastta.methods.joint.trouble import NameTrouble
from fastta.state.records import Record, StrPath

Threshold = float | Literal["auto"] | None

# Results that are kept until the classes change, and those that labels and thresholds change too.
_MATCHED = ("_zero_shot", "_similarity", "_similarity_around")
_FITTED = ("_labels", "_kept", "_fit", "_suspicion")
_SAVED = {"features", "points", "text", "taught", "logit_scale", "min_similarity"}


class Collection:
    """Labels a whole set of images at once, each with the help of the others.

    `features` (N, d) and `text_features` (C, d) come from one model, and `aux` (N, any width) from
    a second one that only has to know which images are alike. They may be tensors or NumPy arrays.
    An image whose row is all zeros or holds NaN or inf gets NaN logits and affects no other.

    Results depend on the set of images and the set of labels, never on the order of either. They
    are computed when first read after a change. Use a collection from one thread at a time.
    """

    _settings = JointSettings()

    def __init__(
        self,
        features: Any,
        text_features: Any,
        *,
        aux: Any = None,
        logit_scale: float = 100.0,
        min_similarity: Threshold = None,
        backend: str = "auto",
    ) -> None:
        spaces = as_spaces(features, aux)
        self._points = DistinctImages.find(spaces)
        self._start(text_features, logit_scale, min_similarity, backend)

    def _start(self, text: Any, logit_scale: float, threshold: Threshold, backend: str) -> None:
        spaces = self._points.spaces
        self._device = spaces[0].device
        is_native = native.choose_backend(backend, self._device) == "native"
        self._backend = KernelBackend() if is_native else joint.TorchBackend()
        self._logit_scale = check_number("logit_scale", logit_scale, 1e-3, 1e4)
        self._text = self._checked_text(text)
        self._taught: dict[int, int] = {}
        self.min_similarity = threshold
        self._whitenings = [Whitening.of(space, self._settings) for space in spaces]
        self._embedding = embed(self._whitenings, spaces, self._settings.aux_weight)
        self._near = find_neighbours(self._embedding, self._settings.neighbours)
        self._graph = NeighbourGraph.of(self._near, self._settings.degree_floor)

    def __len__(self) -> int:
        return len(self._points.of_image)

    @property
    def logits(self) -> Tensor:
        """(N, C). A taught image has all of its probability on its label."""
        return self._logits_of(range(len(self)))

    @property
    def similarity(self) -> Tensor:
        """(N,): each image's highest cosine to a class's text."""
        return self._points.to_images(self._similarity, math.nan)

    @property
    def rejected(self) -> Tensor:
        """(N,) bool: strays, and images taught as no class. Never an image taught a class."""
        rejected = self._points.to_images(~self._kept, False)
        images, labels = self._taught_pairs()
        rejected[images] = labels == NO_CLASS
        return rejected

    @property
    def min_similarity(self) -> Any:
        """The threshold in force, or None. Set it to a cosine, to "auto" or to None.

        A cosine applies to each image's `similarity`. "auto" finds a threshold, and applies it to
        the mean similarity of each image's neighbourhood, which tells strays apart far better.
        """
        if self._threshold != "auto":
            return self._threshold
        if not len(self._points):
            return None
        return strays.automatic_threshold(
            self._similarity_around, self._logit_scale, self._settings
        )

    @min_similarity.setter
    def min_similarity(self, value: Threshold) -> None:
        if isinstance(value, str) and value != "auto":
            raise ValueError(f"min_similarity must be a number, 'auto' or None, not {value!r}")
        if value is not None and not isinstance(value, str):
            value = check_number("min_similarity", value, -1, 1)
        self._threshold: Threshold = value
        self._drop(_FITTED)

    @property
    def taught(self) -> Mapping[int, int]:
        """The label of each taught image, by index; -1 is no class."""
        return MappingProxyType(dict(sorted(self._taught.items())))

    def teach(self, indices: Any, labels: Any) -> None:
        """Give images their labels: a class index each, or -1 or None for no class.

        A label is final for its image, replaces an earlier one, and spreads to images like it.
        """
        images, given = self._checked_indices(indices), _listed(labels)
        if len(given) != len(images):
            raise ValueError(
                f"labels must have one entry for each of {len(images)} indices, not {len(given)}"
            )
        last = len(self._text) - 1
        classes = [NO_CLASS if c is None else check_integer("a label", c, -1, last) for c in given]
        self._taught.update(zip(images, classes, strict=True))
        self._drop(_FITTED)

    def forget(self, indices: Any) -> None:
        """Take back the labels of these images, as if they had never been given."""
        for index in self._checked_indices(indices):
            self._taught.pop(index, None)
        self._drop(_FITTED)

    def suggest(self, n: int, *, exclude: Iterable[int] = ()) -> list[int]:
        """Up to `n` images that are most worth labelling, best first, and none of `exclude`."""
        n = check_integer("n", n, 0, 2**62)
        closed = self._points.of_image[[*self._taught, *self._checked_indices(exclude)]]
        is_open = self._kept.clone()
        is_open[closed[closed >= 0]] = False
        chosen = questions.cover(self._fit, self._near, is_open, n)
        return self._points.first_images()[chosen].tolist()

    @property
    def to_check(self) -> Tensor:
        """(N,) bool: the tenth of the images whose labels are most likely to be wrong."""
        doubt = self._points.to_images(self._suspicion, -1).masked_fill(self.rejected, -1)
        doubt[list(self._taught)] = -1
        count = math.ceil(int((doubt >= 0).sum()) / 10)
        marked = doubt >= doubt.topk(count).values[-1] if count else doubt >= 0
        marked[self.disputed] = True
        return marked

    @property
    def disputed(self) -> list[int]:
        """The taught images whose labels look wrong, likeliest first."""
        images, labels = self._taught_pairs()
        images, labels = images[labels != NO_CLASS], labels[labels != NO_CLASS]
        view = self._model_view(images.tolist()).softmax(1)
        margins = view.amax(1) - view.gather(1, labels[:, None])[:, 0]
        order = margins.argsort(descending=True, stable=True)
        return images[order[margins[order] > 0.5]].tolist()

    @property
    def name_trouble(self) -> NameTrouble | None:
        """What is wrong with the class names, or None if nothing seems to be."""
        changed = self._fit.logits.argmax(1) != self._zero_shot.argmax(1)
        if changed[self._kept].float().mean() > 0.4:
            return NameTrouble("contradicted" if len(self._taught) >= 10 else "poor fit")
        return None

    def neighbours(self, index: int, count: int = 12) -> list[int]:
        """Up to `count` other images, the most like image `index` first."""
        (index,) = self._checked_indices([index])
        point = int(self._points.of_image[index])
        count = check_integer("count", count, 0, 2**62)
        if point < 0:
            return []
        cosines = product(self._embedding[point, None], self._embedding)[0]
        cosines = self._points.to_images(cosines, -math.inf)
        cosines[index] = -math.inf
        order = cosines.argsort(descending=True, stable=True)[:count]
        return order[cosines[order].isfinite()].tolist()

    def set_classes(self, text_features: Any, previous: Sequence[int | None]) -> None:
        """Change the classes. `previous[i]` is the old index of new class i, or None if new.

        Labels follow their classes, and those of a class that is gone are forgotten.
        """
        text = self._checked_text(text_features)
        previous = check_previous(previous, len(text), len(self._text))
        self._taught = renumbered(self._taught, previous)
        self._text = text
        self._drop(_MATCHED + _FITTED)

    def predict(self, new_features: Any, *, aux: Any = None) -> Tensor:
        """The logits (B, C) of later images. The collection learns nothing from them."""
        spaces = as_spaces(new_features, aux, self._device)
        widths, wanted = ([s.shape[1] for s in given] for given in (spaces, self._points.spaces))
        if widths != wanted:
            raise ValueError(f"features and aux must have the widths {wanted}, not {widths}")
        usable = is_usable(spaces)
        rows = [unit(space[usable]).float() for space in spaces]
        logits = self._logit_scale * self._text_cosines(rows[0])
        if len(self._points) and len(logits):
            embedding = embed(self._whitenings, rows, self._settings.aux_weight)
            links = self._graph.links_from(
                find_neighbours(self._embedding, self._settings.neighbours, embedding)
            )
            logits = self._fit.extend(logits, embedding, links)
        result = logits.new_full((len(usable), len(self._text)), math.nan)
        result[usable] = logits
        return result

    def save(self, path: StrPath) -> None:
        """Write the features, classes, labels and settings to a file for `fastta.load`."""
        settings = {"logit_scale": self._logit_scale, "min_similarity": self._threshold}
        tensors = {
            **dict(zip(("features", "aux"), self._points.spaces, strict=False)),
            "points": self._points.of_image,
            "text": self._text,
            "taught": self._taught_pairs().T,
        }
        write_record(path, Record("collection", settings, tensors))

    @classmethod
    def _restore(
        cls, record: Record, device: torch.device | str | None, backend: str
    ) -> "Collection":
        tensors = {name: tensor.to(device) for name, tensor in record.tensors.items()}
        settings = record.settings
        if missing := sorted(_SAVED - {*tensors, *settings}):
            raise ValueError(f"it lacks {', '.join(missing)}")
        self = cls.__new__(cls)
        spaces = as_spaces(tensors["features"], tensors.get("aux"))
        self._points = DistinctImages.checked(spaces, tensors["points"])
        self._start(tensors["text"], settings["logit_scale"], settings["min_similarity"], backend)
        self._text = tensors["text"]  # scaling it to unit length again could change its last bits
        self.teach(*tensors["taught"].T)
        return self

    def _model_view(self, images: Sequence[int]) -> Tensor:
        """The logits of these images as the other labels and images see them."""
        return self._points.to_images(self._fit.logits, math.nan, images)

    def _logits_of(self, images: Sequence[int]) -> Tensor:
        logits = self._model_view(images)
        labels = [self._taught.get(image, NO_CLASS) for image in images]
        rows = [row for row, label in enumerate(labels) if label != NO_CLASS]
        logits[rows] = -100.0
        logits[rows, [labels[row] for row in rows]] = 0.0
        return logits

    def _checked_text(self, text_features: Any) -> Tensor:
        text = unit_text(check_floats("text_features", text_features).to(self._device))
        return check_rows("text_features", text, self._points.spaces[0].shape[1], self._device)

    def _checked_indices(self, indices: Any) -> list[int]:
        return [check_integer("an index", index, 0, len(self) - 1) for index in _listed(indices)]

    def _text_cosines(self, features: Tensor) -> Tensor:
        return EqualClasses.find(self._text).tie(product(features, self._text))

    def _taught_pairs(self) -> Tensor:
        """(2, labels): the taught images in order, and their labels."""
        pairs = sorted(self._taught.items())
        return torch.tensor(pairs, dtype=torch.int64, device=self._device).view(-1, 2).T

    def _drop(self, results: Iterable[str]) -> None:
        for name in results:
            vars(self).pop(name, None)

    @cached_property
    def _zero_shot(self) -> Tensor:
        return self._text_cosines(self._points.spaces[0]).mul_(self._logit_scale)

    @cached_property
    def _similarity(self) -> Tensor:
        return self._zero_shot.amax(1) / self._logit_scale

    @cached_property
    def _similarity_around(self) -> Tensor:
        return strays.around(self._similarity, self._near, self._settings)

    @cached_property
    def _labels(self) -> tuple[joint.TaughtPoints, Tensor]:
        """The points that were given a class, and the points that were only given no class."""
        images, labels = self._taught_pairs()
        points = self._points.of_image[images]
        labelled, row = points[points >= 0].unique(return_inverse=True)
        counts = torch.zeros(len(labelled), len(self._text) + 1, device=self._device)
        counts.index_put_((row, labels[points >= 0]), counts.new_ones(()), accumulate=True)
        by_class = counts[:, :-1]  # no class, being −1, is the last column
        has_class = by_class.any(1)
        shares = by_class / by_class.sum(1, keepdim=True)
        return joint.TaughtPoints(labelled[has_class], shares[has_class]), labelled[~has_class]

    @cached_property
    def _kept(self) -> Tensor:
        is_auto, threshold = self._threshold == "auto", self.min_similarity
        similarity = self._similarity_around if is_auto else self._similarity
        kept = similarity >= (-math.inf if threshold is None else threshold)
        labels, unwanted = self._labels
        verdicts = torch.zeros_like(similarity)
        verdicts[unwanted], verdicts[labels.images] = 1, -1
        if verdicts.any():
            condemned, vouched_for = strays.spread_verdicts(
                verdicts, self._similarity_around, self._near, self._logit_scale, self._settings
            )
            kept = (kept | vouched_for & is_auto) & ~condemned
        return torch.where(verdicts == 0, kept, verdicts < 0)

    @cached_property
    def _fit(self) -> joint.JointFit:
        return joint.fit(
            self._zero_shot,
            self._text,
            self._embedding,
            self._graph.links,
            self._labels[0],
            self._kept,
            self._backend,
            self._settings,
        )

    @cached_property
    def _suspicion(self) -> Tensor:
        return questions.suspicion(
            self._fit, self._zero_shot, self._near, self._kept, self._settings
        )


def _listed(values: Any) -> list[Any]:
    """One value or several, from Python, NumPy or torch, as a list."""
    values = values.tolist() if hasattr(values, "tolist") else values
    return list(values) if isinstance(values, Iterable) else [values]
