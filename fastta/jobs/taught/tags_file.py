"""The file that `tag --save` writes and `--from` reads. docs/state-format.md describes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from fastta.core.labels import UNLABELLED
from fastta.core.words import counted
from fastta.io.classes import ClassList, class_key
from fastta.io.images import image_key
from fastta.io.labels.photos import HASH_DIGITS
from fastta.io.outputs import LossCheck
from fastta.io.records import TAUGHT_TAGS, unless_it_holds
from fastta.jobs.taught.file import read_taught
from fastta.jobs.taught.matching import as_seen_now, saved_rows
from fastta.methods.tags.answered import Answered
from fastta.methods.tags.collection import TagCollection
from fastta.methods.taught.tags import TagLesson, distil_tags
from fastta.models.encoded import Encoded
from fastta.state.records import Record, StrPath, nested, unnested


@dataclass(frozen=True)
class TaughtTags:
    tags: ClassList
    templates: tuple[str, ...]
    models: dict[str, Any]  # as `Setup.settings` gives them
    lesson: TagLesson
    answered: Answered
    rows: dict[str, int]  # in `answered`, by the photo's hash
    photos: int  # how many distinct ones it was learned from

    @classmethod
    def from_folder(
        cls,
        collection: TagCollection,
        tags: ClassList,
        templates: Sequence[str],
        *,
        models: dict[str, Any],
        keys: Sequence[str | None],
        audited: Mapping[tuple[int, int], bool],
        earlier: "TaughtTags | None" = None,
    ) -> "TaughtTags":
        """`keys` name the images' contents, and `audited` has answers by image and tag.

        Those count like any others here, since the audit does not judge the result.
        """
        if not len(collection._points):
            raise ValueError("there is no readable image to learn from")
        (log_odds, answers), point_of = collection._table(), collection._points.of_image.tolist()
        for (image, tag), is_present in audited.items():
            if point_of[image] >= 0 and image not in collection.taught(tag):
                answers[point_of[image], tag] = is_present
        views, aux = collection._views, next(iter(collection._points.spaces[1:]), None)
        lesson = distil_tags(views, aux, log_odds, answers, collection._untaught.words.tags)

        points = (answers != UNLABELLED).any(1).nonzero()[:, 0]
        answered = Answered(views[points], aux if aux is None else aux[points], answers[points])
        by_key = dict(zip(keys, point_of, strict=True))
        if earlier:
            remembered = collection._remembered_points.tolist()
            by_key = {key: remembered[row] for key, row in earlier.rows.items()} | by_key
        row_of = {point: row for row, point in enumerate(points.tolist())}
        rows = {key: row_of[point] for key, point in by_key.items() if key and point in row_of}
        return cls(tags, tuple(templates), models, lesson, answered, rows, len(views))

    def remembered_among(self, tags: ClassList) -> Answered:
        """For a new collection of `tags` to start from."""
        return self.answered.for_tags(tags.indices_in(self.tags))

    def as_seen_in(self, encoded: Encoded) -> "TaughtTags":
        """With today's features for the answered photos."""
        rows, views, aux = saved_rows(encoded, self.rows), self.answered.views, self.answered.aux
        whole = as_seen_now(views[:, 0], encoded.features, rows)
        views = torch.cat([whole[:, None], views[:, 1:]], 1)
        aux = None if aux is None else as_seen_now(aux, encoded.aux, rows)
        return replace(self, answered=replace(self.answered, views=views, aux=aux))

    def answers_for(self, path: str) -> dict[str, bool]:
        """By tag, for the photo that is at `path` now."""
        try:
            answers = self.answered.answers[self.rows[image_key(path)]].tolist()
        except (KeyError, OSError, ValueError):
            return {}
        pairs = zip(self.tags.names, answers, strict=True)
        return {tag: bool(answer) for tag, answer in pairs if answer != UNLABELLED}

    def answered_among(self, tags: ClassList) -> list[tuple[str, str]]:
        """The photo's hash and the tag's name, of each answer for one of `tags`."""
        has_answer = self.remembered_among(tags).answers != UNLABELLED
        return [
            (key, tags.names[tag])
            for key, row in self.rows.items()
            for tag in has_answer[row].nonzero()[:, 0].tolist()
        ]

    def record(self) -> Record:
        settings = {
            "tags": self.tags.names,
            "descriptions": self.tags.descriptions,
            "templates": self.templates,
            "models": self.models,
            "answered": self.rows,
            "photos": self.photos,
            "familiar_bar": self.lesson.familiar_bar,
            "aux_agreement": self.lesson.aux_agreement,
        }
        answered = {name: part for name, part in vars(self.answered).items() if part is not None}
        return Record(TAUGHT_TAGS, settings, self.lesson.tensors() | nested("answered", answered))

    @classmethod
    def of(cls, record: Record, device: torch.device | str = "cpu") -> "TaughtTags":
        saved = record.settings
        tensors = {name: tensor.to(device) for name, tensor in record.tensors.items()}
        answered = unnested("answered", tensors)
        return cls(
            ClassList(tuple(saved["tags"]), tuple(map(tuple, saved["descriptions"]))),
            tuple(saved["templates"]),
            saved["models"],
            TagLesson.of(tensors, saved["familiar_bar"], saved["aux_agreement"]),
            Answered(answered["views"], answered.get("aux"), answered["answers"]),
            saved["answered"],
            saved["photos"],
        )


def load_taught_tags(path: StrPath | None) -> TaughtTags | None:
    return None if path is None else TaughtTags.of(read_taught(path, [TAUGHT_TAGS]))


def unless_tag_answers_are_kept(answers: Iterable[tuple[str, str]], photos: int) -> LossCheck:
    """The loss check for `--save`, in a run on so many `photos`.

    `answers` are the run's, as `answered_among` gives them.
    """

    def subjects(pairs: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        return {(key[:HASH_DIGITS], class_key(tag)) for key, tag in pairs}

    kept = subjects(answers)
    kept_photos = {key for key, _ in kept}

    def loss(path: Path) -> str | None:
        if other := unless_it_holds(TAUGHT_TAGS)(path):
            return other
        saved = TaughtTags.of(read_taught(path, [TAUGHT_TAGS]))
        if lost := len(subjects(saved.answered_among(saved.tags)) - kept):
            return (
                f"holds {counted(lost, 'answer')} that this run lacks (to keep them, start --from "
                "it and leave out none of their tags)"
            )
        if 2 * (photos + len(kept_photos)) < saved.photos:  # cutoffs come from the folder alone
            return f"was learned from {saved.photos:,} photos, and this run has only {photos:,}"
        return None

    return loss
