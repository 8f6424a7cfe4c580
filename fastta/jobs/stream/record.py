"""A Classifier as a record, and back again. docs/state-format.md describes the record."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastta.io.classes import ClassList
from fastta.jobs.setup import Setup
from fastta.methods.adapter import Adapter
from fastta.methods.contract import Maker
from fastta.methods.prompts import Prompts
from fastta.methods.saving import method_settings, method_state, restore_adapter, saved_spec
from fastta.state.records import Record, nested, unnested


def settings_of(setup: Setup, prompts: Prompts, adapter: Adapter) -> dict[str, Any]:
    text = {"classes": prompts.classes.names, "descriptions": prompts.classes.descriptions}
    return method_settings(adapter) | text | {"templates": prompts.templates, **setup.settings()}


def record_of(
    setup: Setup,
    prompts: Prompts,
    adapter: Adapter,
    position: int,
    labelled: Mapping[str, int],
    notes: Mapping[str, Any] | None,
) -> Record:
    cache, tensors = method_state(adapter)
    if prompts.tuner is not None:
        tensors |= nested("tuner", prompts.tuner.state_dict())
    if notes:
        tensors["notes"] = notes_tensor(notes)
    learned = {"position": position, "cache": cache, "labelled": dict(labelled)}
    settings = settings_of(setup, prompts, adapter) | learned
    return Record("classifier", settings, tensors)


def restored(
    record: Record, backend: str, method: str | Maker | None, **changes: Any
) -> tuple[Setup, Prompts, Adapter]:
    """`changes` are those of `Setup.restore`."""
    if record.kind != "classifier":
        raise ValueError(f"it holds {record.kind!r}, not a classifier")
    saved = record.settings
    spec = saved_spec(saved, method)
    setup = Setup.restore(saved, **changes)
    classes = ClassList(tuple(saved["classes"]), tuple(map(tuple, saved["descriptions"])))
    # The tuner's state holds the context, so a CoOp checkpoint is not read again.
    tuning = spec.tuning and replace(spec.tuning, context=None)
    prompts = setup.prompts(classes, saved["templates"], tuning)
    if prompts.tuner is not None:
        prompts.tuner.load_state_dict(unnested("tuner", record.tensors))
    scale = setup.main.logit_scale
    adapter = restore_adapter(record, spec, prompts.text, scale, backend, aux_dim=setup.aux_dim)
    return setup, prompts, adapter


def notes_in(record: Record) -> dict[str, Any]:
    notes = record.tensors.get("notes")
    return {} if notes is None else dict(json.loads(notes.numpy().tobytes()))


def notes_tensor(notes: Mapping[str, Any]) -> Tensor:
    """Notes can be long, and a file's header has a limit."""
    return torch.from_numpy(np.frombuffer(bytearray(json.dumps(notes), "ascii"), np.uint8))
