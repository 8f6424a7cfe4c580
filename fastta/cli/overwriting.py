"""Checks that a subcommand's output destroys neither an input nor what was learned."""

import argparse
import json
import os
from collections.abc import Iterable
from pathlib import Path

import safetensors

Source = str | Path | int  # a name that may be a file's, or a file descriptor


def check_replaceable(
    output: str | Path,
    args: argparse.Namespace,
    inputs: Iterable[Source] = (),
    *,
    kind: str | None = None,
) -> None:
    """Refuse an output that is an input, or a safetensors file that holds other than `kind`."""
    if not os.path.isfile(output):
        return
    status = os.stat(output)
    for source in (*_shared_inputs(args), *inputs):
        if os.path.exists(source) and os.path.samestat(os.stat(source), status):
            raise ValueError(f"--output {output} would overwrite an input of this run")
    if (held := _kind_in(output)) not in (None, kind):
        raise ValueError(f"--output {output} holds {held!r}: choose another name, or delete it")


def _shared_inputs(args: argparse.Namespace) -> list[Source]:
    names = [args.classes, args.pretrained, *(args.templates or ())]
    names += [value for _, values in getattr(args, "settings", ()) for value in values]
    models = [name.removeprefix("local-dir:") for name in (args.model, args.aux_model) if name]
    patterns = ("open_clip_*", "*config.json", "*model*", "tokenizer*", "vocab*", "merges*")
    weights = [file for m in models for p in patterns for file in Path(m).expanduser().glob(p)]
    return [*(name for name in names if isinstance(name, str)), *weights]


def _kind_in(path: str | Path) -> str | None:
    """What a safetensors file holds, or None for any other file."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
    except (safetensors.SafetensorError, OSError):
        return None
    try:
        return str(json.loads(metadata["description"])["kind"])
    except (KeyError, TypeError, ValueError):
        return "tensors"
