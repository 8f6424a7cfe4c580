"""A Classifier as a record, and back again. docs/state-format.md describes the record."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastta.io.classes import ClassList
from fastta.io.records import what_to_do_with
from fastta.jobs.setup import Setup
from fastta.jobs.stream.set_aside import SetAside
from fastta.methods.adapter import Adapter
from fastta.methods.cache.calibration import Calibration
from fastta.methods.contract import Maker
from fastta.methods.prompts import Prompts
from fastta.methods.saving import method_settings, method_state, restore_adapter, saved_spec
from fastta.state.records import Record, nested, unnested


@dataclass
class Memory:
    """What a Classifier keeps beside its method's own state."""

    position: int = 0  # images seen, unreadable ones included
    labelled: dict[str, int] = field(default_factory=dict)  # the user's labels, by the image's key
    set_aside: SetAside = field(default_factory=SetAside)
    calibration: Calibration | None = None

    @classmethod
    def read(cls, record: Record, classes: int, dim: int) -> "Memory":
        saved, tensors = record.settings, record.tensors
        set_aside = SetAside.read(saved["set_aside"], unnested("set_aside", tensors))
        calibration = Calibration.read(tensors, classes, dim)
        return cls(saved["position"], dict(saved["labelled"]), set_aside, calibration)


def settings_of(setup: Setup, prompts: Prompts, adapter: Adapter) -> dict[str, Any]:
    text = {"classes": prompts.classes.names, "descriptions": prompts.classes.descriptions}
    return method_settings(adapter) | text | {"templates": prompts.templates, **setup.settings()}


def record_of(
    setup: Setup,
    prompts: Prompts,
    adapter: Adapter,
    memory: Memory,
    notes: Mapping[str, Any] | None,
) -> Record:
    cache, tensors = method_state(adapter)
    if prompts.tuner is not None:
        tensors |= nested("tuner", prompts.tuner.state_dict())
    if notes:
        tensors["notes"] = notes_tensor(notes)
    if memory.calibration is not None:
        tensors |= memory.calibration.tensors()
    set_aside, their_tensors = memory.set_aside.saved()
    tensors |= nested("set_aside", their_tensors)
    settings = settings_of(setup, prompts, adapter) | {
        "position": memory.position,
        "cache": cache,
        "labelled": dict(memory.labelled),
        "set_aside": set_aside,
    }
    return Record("classifier", settings, tensors)


def restored(
    record: Record, backend: str, method: str | Maker | None, **changes: Any
) -> tuple[Setup, Prompts, Adapter]:
    """`changes` are those of `Setup.restore`."""
    if record.kind != "classifier":
        raise ValueError(f"it is no stream's state: {what_to_do_with(record.kind)}")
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
