"""Images to what each method steps on. Views are encoded once for all who read them."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import torch
from torch import Tensor
from tqdm import tqdm

from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.meter import PeakMemory, Stopwatch
from fastta.io.classes import ClassList
from fastta.io.images import image_key
from fastta.io.store import FeatureStore, Tensors
from fastta.jobs.setup import Selection, Setup
from fastta.methods.prompts import Prompts
from fastta.methods.tuning.step import TuningOptions
from fastta.models.encoded import Encoded, readable_rows, selected
from fastta.models.encoder import DEFAULT_TEMPLATES
from fastta.models.pipeline import Pipeline
from fastta.models.views import ViewOptions
from fastta.state.records import checksum


class Extraction:
    """The work on one set of images. An image's views are seeded by its row, in every order."""

    def __init__(self, setup: Setup, images: ImageSet, templates: Sequence[str], name: str) -> None:
        self.errors: dict[int, str] = {}  # by row
        self._setup, self._images, self._templates, self._name = setup, images, templates, name
        self._prompts: dict[TuningOptions | None, Prompts] = {}

    def prompts(self, tuning: TuningOptions | None) -> Prompts:
        if tuning not in self._prompts:
            classes, templates = self._images.classes, self._templates
            if tuning is not None:  # which has a prompt of its own
                classes, templates = ClassList.of(classes.names), DEFAULT_TEMPLATES
            self._prompts[tuning] = self._setup.prompts(classes, templates, tuning)
        return self._prompts[tuning]

    def extract(
        self, rows: Sequence[int], views: ViewOptions, tunings: Sequence[TuningOptions | None]
    ) -> list[dict[int, Tensors]]:
        """For each of `tunings` (None pools the views), the results by row, in one pass.

        A result holds the "feature", any tuned "cosines", and the "cost" in seconds and bytes.
        That of one plain view holds any "aux" feature instead.
        """
        pipeline = self._setup.pipeline(views, with_aux=views.views == 1)
        with ExitStack() as stack:
            stores = [self._result_store(pipeline, views, tuning) for tuning in tunings]
            found = self._recall(stores, rows, pipeline.workers)
            for tuning, store in zip(tunings, stores, strict=True):
                if store is not None:
                    stack.enter_context(store)
                if tuning is not None and (tuner := self.prompts(tuning).tuner):
                    tuner.reset()
            missing = [row for row in rows if not all(row in results for results in found)]
            for batch_rows, batch in self._encoded(pipeline, missing, stack):
                for tuning, store, results in zip(tunings, stores, found, strict=True):
                    new = [i for i in readable_rows(batch) if batch_rows[i] not in results]
                    made = self._reduce(selected(batch, new), tuning) if new else []
                    for index, result in zip(new, made, strict=True):
                        results[batch_rows[index]] = result
                        if store is not None:
                            store.put(f"{batch._keys[index]}-{batch_rows[index]}", result)
        return found

    def _encoded(
        self, pipeline: Pipeline, rows: Sequence[int], stack: ExitStack
    ) -> Iterator[tuple[list[int], Encoded]]:
        bar = tqdm(total=len(rows), desc=self._name, unit="image", disable=None, leave=False)
        stack.enter_context(bar)
        remaining = iter(rows)
        for batch in stack.enter_context(
            closing(pipeline.run(Selection(self._images.image, rows), rows))
        ):
            errors = {next(remaining): error for error in batch.errors}
            self.errors.update({row: error for row, error in errors.items() if error})
            yield list(errors), batch
            bar.update(len(batch))

    def _reduce(self, batch: Encoded, tuning: TuningOptions | None) -> list[Tensors]:
        if tuning is None and batch.views.shape[1] == 1:
            made = {"feature": batch.features, "aux": batch.aux}
        else:
            prompts, device = self.prompts(tuning), self._setup.main.device
            with PeakMemory(device) as memory, Stopwatch(device) as watch:
                features, cosines = prompts.reduce(batch.views)
            cost = torch.tensor([watch.seconds / len(batch), memory.bytes], dtype=torch.float64)
            made = {"feature": features, "cosines": cosines, "cost": cost.expand(len(batch), 2)}
        columns: dict[str, Tensor] = {k: t.cpu() for k, t in made.items() if t is not None}
        return [{name: t[row] for name, t in columns.items()} for row in range(len(batch))]

    def _result_store(
        self, pipeline: Pipeline, views: ViewOptions, tuning: TuningOptions | None
    ) -> FeatureStore | None:
        """None where there is nothing to reduce, or where a result depends on the order."""
        folder = self._setup.store
        if folder is None or (views.views == 1 if tuning is None else not tuning.episodic):
            return None
        prompts = self.prompts(tuning)
        described = [tuning and vars(tuning), prompts.classes.prompts(prompts.templates)]
        start = {"context": prompts.tuner.state_dict()["start"]} if prompts.tuner else {}
        reduced_by = checksum(json.dumps(described, default=str), start)
        return FeatureStore(folder, {**pipeline.recipe, "reduced by": reduced_by})

    def _recall(
        self, stores: Sequence[FeatureStore | None], rows: Sequence[int], workers: int
    ) -> list[dict[int, Tensors]]:
        with ThreadPoolExecutor(workers) as threads:
            keys = dict(zip(rows, threads.map(self._key, rows), strict=True)) if any(stores) else {}
        return [
            {row: kept for row, key in keys.items() if store and (kept := store.get(key))}
            for store in stores
        ]

    def _key(self, row: int) -> str:
        try:
            return f"{image_key(self._images.image(row))}-{row}"
        except (OSError, ValueError):  # the pipeline reports it
            return ""
