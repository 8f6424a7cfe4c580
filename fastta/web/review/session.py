"""A review in progress. An answer goes to the labels file at once, and the labels follow it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastta.io.labels import Answer, Labels, LabelsFile
from fastta.io.labels.writing import Answers
from fastta.jobs.folder.labelled import Labelled
from fastta.web.review.snapshot import Json, Snapshot

WATCH_SECONDS = 1.0  # between looks at the file, for a spreadsheet's saves
POLL_SECONDS = 20.0  # the longest that a request for the state waits for news


class Review:
    """Requests call it from many threads, while one thread runs `follow`."""

    def __init__(self, file: LabelsFile, *, title: str, folder: str) -> None:
        """`title` and `folder`, where Export sorts to, are only shown."""
        self.photos, self._file = file.photos, file
        self._facts = {"title": title, "folder": folder, "file": str(file.path.absolute())}
        self._news = threading.Condition()  # guards the file and the fields below
        self._version = 0  # counts all that the page should hear of
        self._done = 0
        self._skipped: set[int] = set()
        self._undoes: list[Callable[[], str]] = []
        self._problem = ""
        self._notices: list[str] = []
        self._closed = False
        self._wanted, self._revision = 1, 0  # of the answers, and of the snapshot
        self._snapshot: Snapshot | None = None
        self._effect: Json | None = None
        self._computing = threading.Lock()  # guards `_labelled`
        self._labelled: Labelled

    def progress(self, done: int) -> None:
        with self._news:
            self._done = done
            self._announce()

    def follow(self, labelled: Labelled) -> None:
        """Keep the labels in step with the file, until `close`."""
        self._labelled = labelled
        while work := self._next_work():
            revision, given, skipped = work
            with self._computing:
                labelled._apply(given)
                snapshot = Snapshot(labelled, given, self.photos.names, skipped)
            effect = self._snapshot and snapshot.effect_since(self._snapshot)
            with self._news:
                self._snapshot, self._revision = snapshot, revision
                self._effect = effect or self._effect
                self._announce()

    def close(self) -> None:
        with self._news:
            self._closed = True
            self._announce()

    def state(self, after: int) -> Json:
        """What the page shows, as soon as its version is other than `after`."""
        with self._news:
            self._news.wait_for(lambda: self._version != after or self._closed, POLL_SECONDS)
            self._check_open()
            return {
                **self._facts,
                **(self._snapshot.summary if self._snapshot else {}),
                "version": self._version,
                "revision": self._revision,
                "ready": self._snapshot is not None,
                "settled": self._revision == self._wanted,
                "done": self._done,
                "total": len(self.photos),
                "answered": list(self._file.labels.answers),
                "effect": self._effect,
                "problem": self._problem,
                "notices": list(self._notices),
            }

    def snapshot(self) -> Snapshot:
        """The labels, once they have followed every answer so far."""
        with self._news:
            wanted = self._wanted
            self._news.wait_for(lambda: self._revision >= wanted or self._closed)
            self._check_open()
            assert self._snapshot is not None
            return self._snapshot

    @contextmanager
    def labelled(self) -> Iterator[Labelled]:
        """As `snapshot`, for work that needs the whole collection. Labels wait for the block."""
        self.snapshot()
        with self._computing:
            yield self._labelled

    def answer(self, answers: Answers) -> int:
        """Each change returns a number for `undo`."""
        with self._changing():
            before = {index: self._file.labels.answers.get(index) for index in answers}
            # A photo stays in the audit, or out of it: moving mistakes out would flatter it.
            after = {
                index: answer and Answer(answer.label, (before[index] or answer).audit)
                for index, answer in answers.items()
            }
            for answer in after.values():
                self._check_class(answer and answer.label)
            self._file.answer(after)
            return self._remember(lambda: self._take_back(before, after))

    def name_class(self, name: str, old: str | None) -> tuple[int, str]:
        """Add a class, or rename `old`. Also returns the name as it was saved."""

        def undo() -> str:
            self._check_class(name)
            if old is None:
                self._file.remove_class(name)
                return f"Removed the class {name}."
            return f"The class is named {self._file.rename_class(name, old)} again."

        with self._changing():
            self._check_class(old)
            name = self._file.add_class(name) if old is None else self._file.rename_class(old, name)
            change = self._remember(undo)
        self.snapshot()  # so that the page never asks for a class that the labels lack
        return change, name

    def undo(self, change: int) -> str:
        with self._changing():
            if not 0 <= change < len(self._undoes):
                raise ValueError(f"there is no change {change}")
            try:
                return self._undoes[change]()
            except ValueError as error:  # another tab has built on it
                return f"That can't be undone: {error}."

    def skip(self, index: int) -> None:
        with self._news:
            self._skipped.add(index)
            self._changed()

    def _take_back(self, before: Answers, after: Answers) -> str:
        answers = self._file.labels.answers
        untouched = {i: answer for i, answer in before.items() if answers.get(i) == after[i]}
        if not untouched:
            raise ValueError("the label has been changed again since")
        for answer in untouched.values():
            self._check_class(answer and answer.label)
        self._file.answer(untouched)
        if len(after) == 1:
            return f"Undone for {self.photos.names[next(iter(after))]}."
        return f"Undone for {len(untouched):,} of {len(after):,} photos."

    def _remember(self, undo: Callable[[], str]) -> int:
        self._undoes.append(undo)
        return len(self._undoes) - 1

    def _check_class(self, name: str | None) -> None:
        if name is not None and name not in self._file.labels.classes.names:
            raise ValueError(f"there is no class {name!r}")

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("fastta has stopped")

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self._news:
            self._check_open()
            self._refresh()
            yield
            self._changed()

    def _refresh(self) -> None:
        restored = self._file.refresh()
        if restored:
            self._notices.append(
                f"{self._file.path.name} was saved from an older copy, so fastta has put back "
                f"{restored:,} of your answers."
            )
        if restored is not None or self._problem:
            self._problem = ""
            self._changed()

    def _next_work(self) -> tuple[int, Labels, set[int]] | None:
        def has_work() -> bool:
            return self._closed or self._revision != self._wanted

        with self._news:
            while not self._news.wait_for(has_work, WATCH_SECONDS):
                self._watch()
            return None if self._closed else (self._wanted, self._file.labels, set(self._skipped))

    def _watch(self) -> None:
        try:
            is_being_saved = abs(time.time() - self._file.path.stat().st_mtime) < WATCH_SECONDS / 2
            if not is_being_saved:
                self._refresh()
        except FileNotFoundError:
            pass  # it is written again with the next answer
        except (ValueError, OSError) as error:
            problem = f"No answer can be saved until this is mended: {error}"
            if problem != self._problem:
                self._problem = problem
                self._announce()

    def _changed(self) -> None:
        self._wanted += 1
        self._announce()

    def _announce(self) -> None:
        self._version += 1
        self._news.notify_all()
