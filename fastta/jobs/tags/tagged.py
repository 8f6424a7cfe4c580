"""What `fastta.tag` returns: tags that follow the user's answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import overload

import torch
from torch import Tensor

from fastta.core.options import check_integer
from fastta.io.classes import class_key
from fastta.io.labels import TagAnswers
from fastta.io.records import write_record
from fastta.jobs.folder.reading import Part, check_all_read
from fastta.jobs.setup import Setup
from fastta.jobs.tags.audit import Tag, TagAudit, checked_answers
from fastta.jobs.tags.prediction import TagPrediction, tag_predictions
from fastta.jobs.taught.tags_file import TaughtTags
from fastta.methods.prompts import Prompts
from fastta.methods.tags.collection import TagCollection
from fastta.state.records import Record, StrPath

_ROWS_AT_ONCE = 4096
_MARGIN = 1e-6  # only a user's answer is exactly 0 or 1


class Tagged(Sequence[TagPrediction]):
    """A TagPrediction for each image, in the order given. They follow changes to `collection`.

    A method's `tag` is a name, or an index into `tags`.
    """

    def __init__(
        self,
        collection: TagCollection,
        part: Part,
        prompts: Prompts,
        setup: Setup,
        given: TagAnswers,
        earlier: TaughtTags | None,
    ) -> None:
        self.collection, self.tags, self.unread = collection, given.tags.names, part.unread
        self.paths, self.errors = part.encoded.paths, part.encoded.errors
        self._has_error = torch.tensor([error is not None for error in self.errors])
        self.audit = TagAudit(collection, part, self._index_of)
        self._keys, self._prompts, self._setup = part.encoded._keys, prompts, setup
        self._indices, self._earlier = given.tags.indices_by_key(), earlier
        self._kept: tuple[object, Tensor] | None = None  # a state of the answers, and its table
        self._apply(given)

    @property
    def route(self) -> str:
        """How the images were encoded, in words."""
        return self._setup.route

    @property
    def probabilities(self) -> Tensor:
        """(N, T), on the CPU. Your answers are exactly 1 or 0, and an unreadable image has NaN."""
        return torch.stack([self.probabilities_of(tag) for tag in range(len(self.tags))], 1)

    def probabilities_of(self, tag: Tag) -> Tensor:
        """(N,): one tag's `probabilities`."""
        modelled = self.collection.probabilities_of(self._index_of(tag))
        probabilities = modelled.float().cpu().clamp(_MARGIN, 1 - _MARGIN)
        answers = self.answers(tag)
        probabilities[list(answers)] = torch.tensor(list(answers.values()), dtype=torch.float32)
        return probabilities.masked_fill(self._has_error, torch.nan)

    def answers(self, tag: Tag) -> dict[int, bool]:
        """All that you have said about a tag, taught or audited, by the image's index."""
        return self.audit.answers(tag) | dict(self.collection.taught(self._index_of(tag)))

    def teach(self, tag: Tag, answers: Mapping[int, bool]) -> None:
        """Say whether images, by index, have the tag.

        An answer is final for its image, and moves the tag's cutoff and ranking. For an image of
        the audit it only replaces the audit's answer.
        """
        column, checked = self._index_of(tag), checked_answers(answers, len(self), (True, False))
        audited = checked.keys() & self.audit._checked[column].keys()
        self.audit.record(column, {image: checked.pop(image) for image in audited})
        self.collection.teach(list(checked), column, list(map(bool, checked.values())))

    def suggest(self, n: int, tag: Tag, *, exclude: Iterable[int] = ()) -> list[int]:
        """Up to `n` images that are most worth an answer, best first, and none of the audit's.

        Images that were edited since you answered for them come first.
        """
        column = self._index_of(tag)
        closed = {*exclude, *self.audit._checked[column], *self.collection.taught(column)}
        edited = sorted(self._given.to_confirm[column].keys() - closed)
        first = [image for image in edited if not self.errors[image]]
        first = first[: check_integer("n", n, 0, 2**62)]
        return first + self.collection.suggest(n - len(first), column, exclude={*closed, *first})

    def save(self, path: StrPath) -> None:
        """Write all that the images and your answers taught, as a classifier for `fastta.load`."""
        write_record(path, self._record())

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[TagPrediction]:
        return self._predictions(range(len(self)))

    @overload
    def __getitem__(self, index: int) -> TagPrediction: ...
    @overload
    def __getitem__(self, index: slice) -> list[TagPrediction]: ...
    def __getitem__(self, index: int | slice) -> TagPrediction | list[TagPrediction]:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return list(self._predictions(rows))
        return next(self._predictions([rows]))

    def __repr__(self) -> str:
        return f"<Tagged: {len(self):,} images, {len(self.tags):,} tags>"

    def _record(self) -> Record:
        check_all_read(len(self.unread))
        audited = {
            (image, tag): is_present
            for tag in range(len(self.tags))
            for image, is_present in self.audit.answers(tag).items()
        }
        return TaughtTags.from_folder(
            self.collection,
            self._prompts.classes,
            self._prompts.templates,
            models=self._setup.settings(),
            keys=self._keys,
            audited=audited,
            earlier=self._earlier,
        ).record()

    def _index_of(self, tag: Tag) -> int:
        if not isinstance(tag, str):
            return check_integer("a tag's index", tag, 0, len(self.tags) - 1)
        if class_key(tag) not in self._indices:
            raise ValueError(f"{tag!r} is not one of the tags")
        return self._indices[class_key(tag)]

    def _apply(self, given: TagAnswers) -> list[int]:
        """Make all of the user's answers those of a file. Returns the tags that this changed."""
        changed = []
        for column, answers in enumerate(given.answers):
            checked = {image: said.present for image, said in answers.items() if said.audit}
            taught = {
                image: bool(said.present) for image, said in answers.items() if not said.audit
            }
            before = self.collection.taught(column)
            if taught != before or checked != self.audit._checked[column]:
                changed.append(column)
            if taught != before:  # or an audit's answer would cost a new fit
                self.collection.forget(list(before.keys() - taught.keys()), column)
                self.collection.teach(list(taught), column, list(taught.values()))
            self.audit._checked[column] = checked
        self._given = given
        return changed

    def _table(self) -> Tensor:
        """`probabilities`, kept until an answer changes, so that one row costs little."""
        audited = {tag: dict(said) for tag, said in self.audit._checked.items() if said}
        state = self.collection._changes, audited
        if self._kept is None or self._kept[0] != state:
            self._kept = state, self.probabilities
        return self._kept[1]

    def _predictions(self, rows: Sequence[int]) -> Iterator[TagPrediction]:
        probabilities = self._table()
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = list(rows[start : start + _ROWS_AT_ONCE])
            paths, errors = [self.paths[row] for row in some], [self.errors[row] for row in some]
            yield from tag_predictions(probabilities[some], self.tags, paths, errors)
