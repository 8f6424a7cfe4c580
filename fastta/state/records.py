"""The file format of saved state and features: safetensors, with a version and a checksum."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

FORMAT_VERSION = 4

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Record:
    """What one file holds."""

    kind: str
    settings: dict[str, Any]  # anything that JSON can hold
    tensors: dict[str, Tensor]

    def __reduce__(self) -> tuple[Any, ...]:
        # As bytes: multiprocessing would send tensors through shared memory, and free it too soon.
        content = safetensors.torch.save(_on_cpu(self.tensors))
        return _unpickled, (self.kind, self.settings, content)


def _unpickled(kind: str, settings: dict[str, Any], content: bytes) -> Record:
    return Record(kind, settings, safetensors.torch.load(content))


def _on_cpu(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: t.detach().to("cpu", copy=True).contiguous() for name, t in tensors.items()}


def file_content(record: Record) -> bytes:
    """The bytes of a file that holds `record`, in the newest format."""
    tensors = _on_cpu(record.tensors)
    description = json.dumps({"kind": record.kind, "settings": record.settings})
    metadata = {
        "fastta_format": str(FORMAT_VERSION),
        "description": description,
        "sha256": checksum(description, tensors),
    }
    return safetensors.torch.save(tensors, metadata)


def read_record(path: StrPath) -> Record:
    """Read a file into CPU memory, or raise a ValueError that says what is wrong with it."""
    # Opened here first for the usual errors: safetensors' own do not name the file.
    Path(path).open("rb").close()
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged, or is not a fastta file: {error}") from None

    version = metadata.get("fastta_format")
    if version is None:
        raise ValueError(f"{path} was not written by fastta: it has no format version")
    if version not in map(str, range(1, FORMAT_VERSION + 1)):
        raise ValueError(
            f"{path} has format version {version}, and this fastta reads versions up to "
            f"{FORMAT_VERSION}: upgrade fastta"
        )
    description = metadata.get("description", "")
    if metadata.get("sha256") != checksum(description, tensors):
        raise ValueError(f"{path} is damaged: its checksum does not match its contents")
    described = json.loads(description)
    return Record(described["kind"], described["settings"], tensors)


def checksum(description: str, tensors: Mapping[str, Tensor]) -> str:
    """The SHA-256 of a text and of the names, types, shapes and bytes of some tensors."""
    digest = hashlib.sha256(description.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"\n{name} {tensor.dtype} {list(tensor.shape)}\n".encode())
        if tensor.numel():
            flat = tensor.detach().cpu().contiguous().view(-1)
            digest.update(flat.view(torch.uint8).numpy().data)
    return digest.hexdigest()


def nested(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """`tensors` under names that begin with `prefix` and a dot."""
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def unnested(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `nested`, passing over tensors with other names."""
    start = f"{prefix}."
    return {name[len(start) :]: t for name, t in tensors.items() if name.startswith(start)}
