"""A review in progress. An answer goes to the labels file at once, and the labels follow it."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fastta.core.words import describe
from fastta.io.labels import Labels, LabelsFile
from fastta.jobs.folder.labelled import Labelled
from fastta.web.review.edits import Edits, Outcome
from fastta.web.review.listing import Json, Listing
from fastta.web.review.snapshot import Snapshot

WATCH_SECONDS = 1.0  # between looks at the file, for a spreadsheet's saves
POLL_SECONDS = 20.0  # the longest that a request for the state waits for news
TELLING_SECONDS = 10.0  # the longest that a failure waits for the page to hear of it


class Review:
    """Requests call it from many threads, while one thread runs `follow`."""

    def __init__(self, file: LabelsFile, *, title: str, folder: str) -> None:
        """`title` and `folder`, where Export sorts to, are only shown."""
        self.photos, self._file, self._edits = file.photos, file, Edits(file)
        self._shown = {
            "title": title,
            "folder": os.path.abspath(folder),
            "file": os.path.abspath(file.path),
        }
        self._news = threading.Condition()  # guards the file and the fields below
        self._version = 0  # counts all that the page should hear of
        self._version_told: int | None = None
        self._done = 0
        self._problem = self._failure = ""
        self._notices = list(file.notices)
        self._was_saved = True  # at the last look
        self._closed = False
        self._wanted, self._revision = 1, 0  # of the answers, and of the snapshot
        self._snapshot: Snapshot | None = None
        self._effect: Json | None = None
        self._computing = threading.Lock()  # guards `_labelled`
        self._labelled: Labelled

    def progress(self, done: int, _total: int) -> None:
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
                snapshot = Snapshot(labelled, given, skipped)
            effect = self._snapshot and Listing(snapshot, given).effect_since(self._snapshot)
            with self._news:
                self._snapshot, self._revision = snapshot, revision
                self._effect = effect or self._effect
                self._announce()

    def fail(self, reason: str, *, is_opening: bool) -> None:
        """Tell the page why the review ends, if one is open or `is_opening`."""
        with self._news:
            self._failure = reason
            self._announce()
            if is_opening or self._version_told is not None:
                self._news.wait_for(lambda: self._version_told == self._version, TELLING_SECONDS)

    def close(self) -> None:
        with self._news:
            self._closed = True
            self._news.notify_all()

    def state(self, after: int = -1) -> Json:
        """What the page shows, as soon as its version is other than `after`."""
        with self._news:
            self._news.wait_for(lambda: self._version != after or self._closed, POLL_SECONDS)
            if not self._failure:
                self._check_open()
            self._version_told = self._version
            self._news.notify_all()
            return {
                **self._shown,
                **(self.listing().summary(self._edits.skipped) if self._snapshot else {}),
                "version": self._version,
                "revision": self._revision,
                "ready": self._snapshot is not None,
                "settled": self._revision == self._wanted,
                "done": self._done,
                "total": len(self.photos),
                "saved": self._is_saved(),
                "effect": self._effect,
                "problem": self._problem,
                "failure": self._failure,
                "notices": list(self._notices),
            }

    def listing(self) -> Listing:
        """The user's answers as they are now, over the model's latest labels."""
        with self._news:
            self._wait_for(1)
            assert self._snapshot is not None
            return Listing(self._snapshot, self._file.labels, frozenset(self._edits.confirmed))

    @contextmanager
    def labelled(self) -> Iterator[Labelled]:
        """The labels once they have followed every answer so far. They wait for the block."""
        with self._news:
            self._wait_for(self._wanted)
        with self._computing:
            yield self._labelled

    def edit(self, change: Callable[[Edits], Outcome]) -> Json:
        """Make a change, and return all that the page needs to show it."""
        with self._news:
            self._wait_for(1)
            self._check_open()
            self._refresh()
            try:
                outcome = change(self._edits)
            finally:  # it may have got halfway
                self._changed()
            photos = self.listing().tiles(outcome.photos)
            return vars(outcome) | {"photos": photos, "state": self.state()}

    def _wait_for(self, revision: int) -> None:
        self._news.wait_for(lambda: self._revision >= revision or self._closed)
        if self._revision < revision:
            self._check_open()

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("fastta has stopped.")

    def _refresh(self) -> None:
        name = self._file.path.name
        restored = self._file.refresh()
        if restored:
            self._notices.append(
                f"{name} was saved from an older copy, so fastta has put back {restored:,} of "
                "your answers."
            )
        if not self._file.is_saved:
            self._file.save()
            self._notices.append(f"{name} had gone, so fastta has written it again.")
            self._announce()
        if restored is not None or self._problem:
            self._problem = ""
            self._changed()

    def _next_work(self) -> tuple[int, Labels, set[int]] | None:
        def has_work() -> bool:
            return self._closed or self._revision != self._wanted

        with self._news:
            while not self._news.wait_for(has_work, WATCH_SECONDS):
                self._watch()
            if self._closed:
                return None
            return self._wanted, self._file.labels, set(self._edits.skipped)

    def _watch(self) -> None:
        # A program that saves the file may take it away for a moment, and then fill it bit by bit.
        if self._was_saved != self._is_saved():
            self._was_saved = not self._was_saved
            self._announce()
            return
        try:
            if not _is_fresh(self._file.path):
                self._refresh()
        except (ValueError, OSError) as error:
            problem = f"No answer can be saved until this is mended: {describe(error)}"
            if problem != self._problem:
                self._problem = problem
                self._announce()

    def _is_saved(self) -> bool:
        try:
            return self._file.is_saved
        except OSError:  # as from a drive that was unplugged
            return False

    def _changed(self) -> None:
        self._wanted += 1
        self._announce()

    def _announce(self) -> None:
        self._version += 1
        self._news.notify_all()


def _is_fresh(path: Path) -> bool:
    return path.exists() and abs(time.time() - path.stat().st_mtime) < WATCH_SECONDS / 2
