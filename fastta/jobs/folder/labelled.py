"""What `fastta.label` returns: predictions that follow the user's labels."""

from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, overload

import torch

from fastta.core.labels import NO_CLASS
from fastta.core.options import check_integer
from fastta.core.tensors import product
from fastta.core.words import counted
from fastta.io.classes import ClassList, ClassSource, class_key
from fastta.io.inputs import Images
from fastta.io.labels import Labels
from fastta.io.records import write_record
from fastta.jobs.folder.audit import Audit, Named
from fastta.jobs.folder.class_names import advice_on, fitting_prompts
from fastta.jobs.folder.reading import Part, check_all_read
from fastta.jobs.folder.stored_search import stored_search
from fastta.jobs.prediction import Prediction, overruled, predictions_from
from fastta.jobs.setup import Setup
from fastta.jobs.taught.familiarity import Familiarity
from fastta.jobs.taught.file import Taught
from fastta.jobs.taught.matching import as_seen_now, saved_rows
from fastta.jobs.taught.saving import lesson_of
from fastta.methods.cache.calibration import Calibration
from fastta.methods.joint.collection import Collection
from fastta.methods.prompts import Prompts, resolve_classes
from fastta.methods.threshold import threshold_from
from fastta.models.encoded import Encoded, without_errors
from fastta.state.records import Record, StrPath

_ROWS_AT_ONCE = 4096


class Labelled(Sequence[Prediction]):
    """A Prediction for each image, in the order given. They follow changes to `collection`."""

    def __init__(
        self,
        part: Part,
        prompts: Prompts,
        setup: Setup,
        options: dict[str, Any],
        given: Labels,
        earlier: Taught | None = None,
    ) -> None:
        encoded, self.unread = part.encoded, part.unread
        self._keys, self._find_originals = encoded._keys, part.find_originals
        self._filled, self._with_read = part.filled, part.with_read
        self._earlier, self._unfamiliar = earlier, None
        self._saved_rows = saved_rows(encoded, earlier.answered) if earlier else {}
        if earlier:
            self._unfamiliar = Familiarity(earlier.lesson)
            self._unfamiliar.count([s for s in (encoded.features, encoded.aux) if s is not None])
        self.paths, self._errors, self._encoded = encoded.paths, encoded.errors, encoded
        self._prompts, self._setup, self._options = prompts, setup, options
        self._given, self._classes, self._photos = given, given.classes, given.photos
        self._calibration: tuple[Calibration, float | None] | None = None  # and its threshold
        if given.answers or given.unsure:
            self._apply(given)

    @cached_property
    def collection(self) -> Collection:
        """The images' features, in the same order."""
        return self._collection_of(vars(self).pop("_encoded"))

    @cached_property
    def audit(self) -> Audit:
        """Measures how accurate the labels are."""
        return Audit(self.collection, self._photos, self._numbered, len(self.unread))

    @property
    def classes(self) -> tuple[str, ...]:
        return self._classes.names

    @property
    def route(self) -> str:
        """How the images were encoded, in words."""
        if not self._filled:
            return self._setup.route
        filled = counted(len(self._filled), "image")
        return f"{self._setup.route}; only the aux model read {filled}"

    @property
    def to_check(self) -> torch.Tensor:
        """(N,) bool: as `Collection.to_check`, without the images that the audit has settled.

        An image whose content has changed since it was labelled is marked too.
        """
        marks = self.collection.to_check.clone()
        marks[list(self.audit.answers)] = False
        marks[self._to_confirm()] = True
        return marks

    @property
    def disputed(self) -> list[int]:
        """The images whose labels from you look wrong, likeliest first. The labels stay final."""
        return self.collection.disputed

    @property
    def warning(self) -> str | None:
        """What is wrong with the class names or the images, and what to do next, or None."""
        unfamiliar = self._unfamiliar and self._unfamiliar.warning()
        if unfamiliar and not self.collection.taught:
            return unfamiliar
        trouble = self.collection.name_trouble
        return advice_on(trouble, self.classes) if trouble else None

    @cached_property
    def duplicate_of(self) -> list[int | None]:
        """For each image, the index of the one that it is a copy or near-copy of, or None."""
        return self._find_originals()

    def save(self, path: StrPath) -> None:
        """Write all that the images and your answers taught, as a classifier for `fastta.load`."""
        write_record(path, self._record())

    def model_view(self, indices: Sequence[int]) -> torch.Tensor:
        """(len(indices), C), on the CPU: probabilities as the other labels and images give them."""
        return self.collection._model_view(indices).float().softmax(1).cpu()

    def teach(self, answers: Named) -> None:
        """Give images, by index, the names of their classes, or None for no class.

        A label is final for its image, and spreads to images like it.
        """
        numbered = self._numbered(answers)
        self.collection.teach(list(numbered), list(numbered.values()))

    def suggest(self, n: int, *, exclude: Iterable[int] = ()) -> list[int]:
        """Up to `n` images that are most worth labelling, best first, and none of the audit's."""
        closed = {*exclude, *self._given.asked, *self.audit.answers}
        first = [index for index in self._to_confirm() if index not in closed]
        first = first[: check_integer("n", n, 0, 2**62)]
        return first + self.collection.suggest(n - len(first), exclude={*closed, *first})

    def set_classes(
        self, classes: ClassSource | ClassList, previous: Sequence[int | None] | None = None
    ) -> None:
        """Change the classes. Labels follow their names or, for a renaming, `previous`.

        `previous[i]` is the old index of new class i, or None if it is new.
        """
        self._set_classes(resolve_classes(classes), previous, from_answers=())

    def calibrate(self, images: Images, *, keep: float = 0.95) -> float:
        """Set the threshold to keep about that share of images like these, and return it."""
        pipeline = self._setup.pipeline(with_aux=False, file_keys=self._photos.keys)
        features = without_errors(pipeline.run_all(images)).features
        threshold = threshold_from(product(features, self._prompts.text).amax(-1), keep)
        self._set_threshold(Calibration.of(features, self._prompts.text, keep), threshold)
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

    def _collection_of(self, encoded: Encoded) -> Collection:
        encoder = self._setup.main
        options = {"aux": encoded.aux, "logit_scale": encoder.logit_scale, **self._options}
        options["_search"] = partial(stored_search, self._setup.store)
        if self._earlier:
            saved, present = self._earlier.lesson.memory.spaces, (encoded.features, encoded.aux)
            spaces = zip(saved, present, strict=False)
            features, aux, *_ = *(as_seen_now(*pair, self._saved_rows) for pair in spaces), None
            labels = self._earlier.labels_among(self._classes, self._given.changes)
            options["_remembered"] = features, aux, labels
        return Collection(encoded.features.to(encoder.device), self._prompts.text, **options)

    def _record(self) -> Record:
        check_all_read(len(self.unread))
        collection, templates = self._with_answers_read(), self._prompts.templates
        lesson, answered = lesson_of(collection, self.audit.answers, self._keys, self._earlier)
        # The automatic threshold needs a folder's neighbours, so the head learns what it rejected.
        threshold = None if collection._threshold == "auto" else collection.min_similarity
        models = self._setup.settings()
        return Taught(self._classes, templates, models, threshold, lesson, answered).record()

    def _with_answers_read(self) -> Collection:
        """A saved answer has to match its photo's true features, and not those filled in."""
        taught = self.collection.taught
        rows = sorted(self._filled & {*taught, *self.audit.answers, *self._saved_rows})
        if not rows or self._with_read is None:
            return self.collection
        collection = self._collection_of(self._with_read(rows))
        collection.min_similarity = self.collection._threshold
        collection.teach(list(taught), list(taught.values()))
        return collection

    def _set_classes(
        self, new: ClassList, previous: Sequence[int | None] | None, from_answers: Container[str]
    ) -> None:
        prompts = fitting_prompts(self._setup, new, self._prompts.templates, from_answers)
        previous = new.indices_in(self._classes) if previous is None else previous
        self.collection.set_classes(prompts.text, previous)
        self.audit._follow(previous)
        self._prompts, self._classes = prompts, new
        # Unless the user has set another threshold since.
        if self._calibration and self._calibration[1] == self.collection._threshold:
            calibration = self._calibration[0].for_classes(prompts.text, previous)
            self._set_threshold(calibration, calibration.threshold())

    def _set_threshold(self, calibration: Calibration, threshold: float | None) -> None:
        self.collection.min_similarity = threshold
        self._calibration = calibration, threshold

    def _to_confirm(self) -> list[int]:
        waiting = self._given.to_confirm.keys() - self.audit.answers.keys()
        if waiting:
            waiting -= self.collection.taught.keys()
        return [index for index in sorted(waiting) if not self._errors[index]]

    def _numbered(self, answers: Named) -> dict[int, int]:
        places = self._classes.indices_by_key()

        def place(name: str | None) -> int:
            if name is not None and (not isinstance(name, str) or class_key(name) not in places):
                raise ValueError(f"{name!r} is not the name of a class")
            return NO_CLASS if name is None else places[class_key(name)]

        last = len(self) - 1
        return {check_integer("an index", i, 0, last): place(name) for i, name in answers.items()}

    def _apply(self, labels: Labels) -> None:
        """Make the classes and all of the user's answers those of a labels file."""
        if labels.classes != self._classes:
            self._set_classes(labels.classes, None, labels.changes.new)
        if self._earlier:
            self.collection._remember(self._earlier.labels_among(labels.classes, labels.changes))
        answers = labels.answers.items()
        taught = self._numbered({i: answer.label for i, answer in answers if not answer.audit})
        if taught != self.collection.taught:  # or an audit's answer would cost a new fit
            self.collection.forget(list(self.collection.taught))
            self.collection.teach(list(taught), list(taught.values()))
        self.audit._answers = self._numbered({i: a.label for i, a in answers if a.audit})
        self.audit._unsure, self._given = labels.unsure, labels

    def _predictions(self, rows: Sequence[int]) -> Iterator[Prediction]:
        collection = self.collection
        audited, taught = self.audit.answers, collection.taught
        similarity, rejected = collection.similarity, collection.rejected
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = list(rows[start : start + _ROWS_AT_ONCE])
            columns = collection._logits_of(some), similarity[some], rejected[some], None
            paths = [self.paths[row] for row in some]
            made = predictions_from(*columns, names=self.classes, paths=paths)
            for row, prediction in zip(some, made, strict=True):
                if error := self._errors[row] or prediction.error:
                    yield Prediction(path=prediction.path, error=error)
                elif row not in audited or row in taught:
                    yield prediction
                else:
                    yield overruled(prediction, audited[row], self.classes)
