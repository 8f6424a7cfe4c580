"""Labelled examples, which each method that can learn from them is taught before its stream."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

import torch

from fastta.core.labels import NO_CLASS
from fastta.core.tensors import product
from fastta.evaluation.datasets import Data, Source, find_sources
from fastta.evaluation.feeds import Feed
from fastta.evaluation.layouts import ImageSet
from fastta.evaluation.runner import Inputs
from fastta.io.classes import ClassList
from fastta.io.features import Features
from fastta.methods.adapter import Adapter
from fastta.methods.contract import Can
from fastta.methods.factory import MethodSpec
from fastta.state.records import StrPath

_SAME_IMAGE = 0.99999


def find_examples(examples: Data, source: Source, root: StrPath | None, severity: int) -> Source:
    """The examples, labelled with the classes of `source`."""
    ours = source.content
    classes = ours.classes if isinstance(ours, ImageSet) else None
    found, *others = find_sources(examples, root, severity, classes)
    theirs = found.content
    if others or type(theirs) is not type(ours):
        raise ValueError(
            f"the examples for {source.place} must be one folder for images, and one feature "
            "file for features"
        )
    if isinstance(ours, Features) and isinstance(theirs, Features):
        theirs = _relabelled(theirs, ours, found.place)
    found = replace(source, place=found.place, content=theirs)
    found.check_labels(mixed=False)
    return found


class Examples:
    def __init__(self, feed: Feed, specs: Sequence[MethodSpec]) -> None:
        feed.prepare(map(_in_any_order, specs))
        self._rows = feed.rows[feed.labels[feed.rows] != NO_CLASS]
        self._labels = feed.labels[self._rows].tolist()
        self._feed = feed

    def teach(self, adapter: Adapter, stream: Inputs) -> None:
        if Can.TEACH not in adapter.can:
            if adapter.method is not None:
                warnings.warn(
                    f"{adapter.spec.name} can't be taught, and runs without the examples",
                    stacklevel=2,
                )
            return
        inputs = self._feed.inputs(_in_any_order(adapter.spec), self._rows)
        repeats = (
            product(rows, inputs.features).amax(1) > _SAME_IMAGE
            for rows in stream.features.split(4096)
        )
        if any(bool(found.any()) for found in repeats):
            warnings.warn(
                "some examples are also evaluated, which flatters the results", stacklevel=2
            )
        features, aux, _ = inputs.on_device()
        adapter.teach(features, self._labels, aux)


def _in_any_order(spec: MethodSpec) -> MethodSpec:
    return replace(spec, tuning=spec.tuning and replace(spec.tuning, episodic=True))


def _relabelled(examples: Features, data: Features, place: str) -> Features:
    label = examples.label
    if label is not None and examples.classes and data.classes:
        indices = ClassList.of(examples.classes).indices_in(ClassList.of(data.classes))
        label = torch.tensor([NO_CLASS if i is None else i for i in (*indices, None)])[label]
    if not examples.has_model_of(data):
        raise ValueError(f"the examples in {place} come from another model than the features")
    return replace(examples, label=label, text=data.text, classes=data.classes)
