"""Writing states and features, and telling such a file's kind from its header alone."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

import safetensors

from fastta.io.outputs import LossCheck, Output, nothing_lost

if TYPE_CHECKING:
    from fastta.state.records import Record


def write_record(target: Output | str | os.PathLike[str], record: "Record") -> None:
    """A plain path is replaced whatever it holds, as a `save` in Python does."""
    from fastta.state.records import file_content  # brings torch, which the checks must not

    output = target if isinstance(target, Output) else Output(target, nothing_lost)
    output.write(file_content(record))


def kind_in(path: Path) -> str | None:
    """The kind of record that a file holds, or None if fastta did not write it."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return str(json.loads(file.metadata()["description"])["kind"])
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError):
        return None


def unless_it_holds(kind: str) -> LossCheck:
    def loss(path: Path) -> str | None:
        held = kind_in(path)
        if held is None:
            return "was not written by fastta"
        return None if held == kind else f"holds {held!r}, not {kind!r}"

    return loss
