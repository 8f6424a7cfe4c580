"""One run of `classify`: from the shuffle, through the batches, to the summary."""

import argparse
import itertools
import json
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from fastta.cli.arguments import store_folder
from fastta.cli.classify.preparation import prepare
from fastta.cli.classify.rows import Format, Row, open_output, row_of
from fastta.cli.classify.state import StateFile, digest
from fastta.cli.classify.summary import Summary
from fastta.cli.console import Status, progress_bar, say
from fastta.prediction import NO_FEATURE
from fastta.sources.images import read_image
from fastta.sources.pipeline import Batch
from fastta.sources.sorting import Sorter
from fastta.sources.store import FeatureStore

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


class Job:
    """A list of images can be shuffled and resumed. A feed goes by once, in its own order."""

    def __init__(self, args: argparse.Namespace, images: list[Path] | Iterator[Path]) -> None:
        self._args = args
        self._had_state = bool(args.state) and os.path.exists(args.state)
        self._classifier, self._progress = prepare(args)
        classes = self._classifier.classes

        is_json = (args.output or "").lower().endswith(JSON_SUFFIXES)
        top_k = min(args.top_k, len(classes))
        self._format = Format(args.format or ("jsonl" if is_json else "csv"), top_k)
        self._summary = Summary()
        self._sorter = Sorter(args.sort_into, classes, copy=args.copy) if args.sort_into else None
        self._state = None
        if args.state:
            self._state = StateFile(Path(args.state), self._classifier, self._progress)
        self._store: FeatureStore | None = None
        self._between_batches = True

        self._is_feed = not isinstance(images, list)
        self._places: Iterator[int] = itertools.count()  # in the order given, of each next row
        self._remaining: Iterable[Path] = images
        if isinstance(images, list):
            self._plan(images)
        else:
            self._take_up("", 0)

    def run(self) -> int:
        started = time.monotonic()
        try:
            self._work()
        except KeyboardInterrupt:
            if self._progress.job:
                say(f"Run the same command again to go on from {self._args.state}.")
            raise
        self._report(time.monotonic() - started)
        return Status.SOME_IMAGES_FAILED if self._summary.failed else Status.OK

    def _work(self) -> None:
        args, progress = self._args, self._progress
        with ExitStack() as stack:
            self._save()  # what was taught is safe, and a file that can't be written shows now
            output = open_output(
                stack,
                args.output,
                self._format.header(),
                self._deliver(map(json.loads, progress.rows)),
                in_order=self._is_feed or args.keep_order,
                append=self._is_feed and self._had_state,
            )
            stack.callback(self._save)
            self._sort(map(json.loads, progress.rows))
            bar = stack.enter_context(
                progress_bar(progress.total or None, initial=len(progress.rows))
            )
            for batch in self._batches(stack):
                rows = self._learn(batch)
                output.add(self._deliver(rows))
                self._sort(rows)
                if self._state and self._state.due():
                    self._save()
                bar.update(len(rows))

    def _plan(self, images: list[Path]) -> None:
        order = list(range(len(images)))
        if not self._args.keep_order:
            # NumPy keeps this generator's numbers the same in every version.
            order = np.random.RandomState(self._args.seed % 2**32).permutation(order).tolist()
        self._take_up(self._digest(images, order) if self._state else "", len(images))
        self._places = iter(order)
        self._remaining = [images[place] for place in order[len(self._progress.rows) :]]

    def _digest(self, images: list[Path], order: list[int]) -> str:
        """A name for all that the rows depend on and that may differ from the saved run."""
        prompts = self._classifier._adapter.prompts
        flags = [order, self._format.top_k, self._classifier.min_similarity, self._progress.taught]
        text = [prompts.classes.names, prompts.classes.descriptions, prompts.templates]
        return digest(itertools.chain(flags, text, map(_version, images)))

    def _take_up(self, job: str, total: int) -> None:
        """Go on with the saved job if this is the same one, and otherwise begin anew."""
        progress = self._progress
        done = f"{len(progress.rows):,} of {progress.total:,} images"
        if job and job == progress.job and not any(map(_is_mended, progress.rows)):
            say(f"Resuming: {done} are done.")
            return
        if 0 < len(progress.rows) < progress.total:
            say(
                f"The saved run stopped after {done}, but the images or flags differ now: "
                "starting from the first image, with all that was learned."
            )
        progress.job, progress.total, progress.rows = job, total, []

    def _batches(self, stack: ExitStack) -> Iterator[Batch]:
        pipeline = self._classifier._pipeline
        folder = store_folder(self._args)
        # A feed's images seldom come again, and would fill the disk in the end.
        if folder and (self._args.store or not self._is_feed):
            self._store = stack.enter_context(pipeline.open_store(folder))
        batches = pipeline.run(self._remaining, self._classifier._positions(True), self._store)
        return stack.enter_context(closing(batches))

    def _learn(self, batch: Batch) -> list[Row]:
        self._between_batches = False
        predictions = self._classifier._predict(batch, adapt=True)
        rows = [row_of(p, self._classifier.classes, self._format.top_k) for p in predictions]
        if self._progress.job:
            self._progress.rows += map(json.dumps, rows)
        self._between_batches = True
        return rows

    def _deliver(self, rows: Iterable[Row]) -> dict[int, str]:
        """Count the rows, and give the line of each under its place in the order given."""
        lines = {}
        for row in rows:
            self._summary.add(row)
            lines[next(self._places)] = self._format.line(row)
        return lines

    def _sort(self, rows: Iterable[Row]) -> None:
        if self._sorter is None:
            return
        for row in rows:
            if row["error"]:
                continue
            if os.path.exists(row["path"]):
                self._sorter.place(row["path"], row["label"])
            else:
                warnings.warn(f"{row['path']} was gone before it could be sorted", stacklevel=1)

    def _save(self) -> None:
        """Stopped within a batch, the cache is ahead of the rows, and the last save must stand."""
        if self._state and self._between_batches:
            if self._store is not None:
                self._store.flush()  # a resumed run then finds stored what this one would
            self._state.save()

    def _report(self, seconds: float) -> None:
        classifier = self._classifier
        backend = "" if classifier.cache is None else f"{classifier.cache.backend} back end, "
        method = f"{classifier.method} ({backend}{classifier.device})"
        how = f"into {len(classifier.classes):,} classes with {method} in {seconds:.1f} s"
        lines = self._summary.histogram() if self._args.histogram else []
        say("\n".join(lines + self._summary.lines(how, classifier.min_similarity)))


def _version(image: Path) -> list[str | int]:
    """Enough to tell that a file has changed, without reading it."""
    try:
        status = image.stat()
    except (OSError, ValueError):
        return [str(image)]
    return [str(image), status.st_size, status.st_mtime_ns]


def _is_mended(saved_row: str) -> bool:
    """Whether a failed image can be read now, as after a new permission or the HEIC extra."""
    row = json.loads(saved_row)
    if row["error"] and row["error"] != NO_FEATURE:
        with suppress(OSError, ValueError, MemoryError):
            read_image(row["path"], min_side=1)
            return True
    return False
