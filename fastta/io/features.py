"""Feature files: ours, in safetensors, and arrays saved by other programs."""

import math
import warnings
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import safetensors
import torch
from torch import Tensor

from fastta.core.labels import NO_CLASS
from fastta.io.archive import Archive
from fastta.io.classes.class_list import MAX_NAME_LETTERS, check_count, check_length
from fastta.io.outputs import Output
from fastta.io.records import write_record
from fastta.state.records import Record, StrPath, read_record

FEATURE_SUFFIXES = (".safetensors", ".npz")
_KIND = "features"
_UNREADABLE = (ValueError, TypeError, EOFError, BadZipFile, zlib.error, safetensors.SafetensorError)


class NotFeatures(ValueError):
    """A sound file that holds something else."""


@dataclass(frozen=True)
class Features:
    """The features of N images and, where they are known, their labels and C classes."""

    image: Tensor  # (N, d)
    label: Tensor | None = None  # (N,), class indices or NO_CLASS
    text: Tensor | None = None  # (C, d)
    classes: list[str] | None = None
    logit_scale: float = 100.0
    pooled: Tensor | None = None  # (N, d), the mean of each image's most confident views
    paths: list[str] | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # model, templates, views, data set
    aux: Tensor | None = None  # (N, any width), from a model that sees only images

    def __post_init__(self) -> None:
        count, width = _shape_of("image", self.image)
        if self.pooled is not None and _shape_of("pooled", self.pooled) != (count, width):
            raise ValueError(f"`pooled` must have the shape of `image`, ({count}, {width})")
        if self.aux is not None and _shape_of("aux", self.aux)[0] != count:
            raise ValueError(
                f"`aux` must have a row for each of {count} images, not {len(self.aux)}"
            )
        if self.paths is not None and len(self.paths) != count:
            raise ValueError(f"there are {len(self.paths)} paths for {count} images")
        if not (math.isfinite(self.logit_scale) and self.logit_scale > 0):
            raise ValueError(f"`logit_scale` must be positive, not {self.logit_scale}")
        if self.label is not None and self.label.shape != (count,):
            raise ValueError(
                f"`label` must hold one class index for each of {count} images, "
                f"but has shape {tuple(self.label.shape)}"
            )
        if self.text is not None:
            self._check_classes(self.text, width)

    def has_model_of(self, other: "Features") -> bool:
        """As far as the two tell: another program's file names no model."""
        encoders = {self.origin.get("encoder"), other.origin.get("encoder")} - {None}
        return len(encoders) < 2 and self.image.shape[1] == other.image.shape[1]

    def _check_classes(self, text: Tensor, width: int) -> None:
        classes, text_width = _shape_of("text", text)
        if text_width != width:
            raise ValueError(
                f"`text` must have a row a class, {width} wide like `image`, "
                f"but has shape {tuple(text.shape)}"
            )
        if self.classes is not None and len(self.classes) != classes:
            raise ValueError(f"there are {len(self.classes)} names for {classes} rows of `text`")
        if self.label is not None:
            outside = self.label[(self.label < NO_CLASS) | (self.label >= classes)]
            if len(outside):
                raise ValueError(
                    f"labels run from 0 to {classes - 1}, with {NO_CLASS} for an image of no "
                    f"class, but one is {outside[0].item()}"
                )


def write_features(path: StrPath | Output, features: Features) -> None:
    """Write a feature file, atomically."""
    values = vars(features)
    tensors = {name: value for name, value in values.items() if isinstance(value, Tensor)}
    settings = {name: values[name] for name in ("classes", "logit_scale", "paths", "origin")}
    write_record(path, Record(_KIND, settings, tensors))


def read_features(path: StrPath) -> Features:
    """Read a file from `fastta embed`, or one with arrays `image`, `label` and `text`."""
    suffix = Path(path).suffix.lower()
    if suffix not in FEATURE_SUFFIXES:
        raise NotFeatures(f"{path} is not a folder or a {' or '.join(FEATURE_SUFFIXES)} file")
    try:
        with Path(path).open("rb") as file:
            if suffix == ".npz":
                return features_from(Archive(file))
        with safetensors.safe_open(path, "pt") as tensors:
            if "fastta_format" not in (tensors.metadata() or {}):
                return features_from({name: tensors.get_tensor(name) for name in tensors.keys()})  # noqa: SIM118
    except NotFeatures as error:
        raise NotFeatures(f"{path}: {error}") from None
    except _UNREADABLE as error:
        raise ValueError(f"cannot read features from {path}: {error}") from None
    record = read_record(path)
    if record.kind != _KIND:
        raise NotFeatures(f"{path} holds a saved {record.kind}, not features")
    return Features(**{**record.settings, **record.tensors})


def features_from(arrays: Mapping[str, Any]) -> Features:
    """Features from arrays or tensors, under the names that an .npz gives them."""
    if "image" not in arrays:
        raise NotFeatures(f"there is no array named `image` among {list(arrays)[:8]}")
    values: dict[str, Any] = {
        k: _floats(arrays[k]) for k in ("image", "text", "aux") if k in arrays
    }
    if "label" in arrays:
        values["label"] = _indices(arrays["label"])
    if "classes" in arrays:
        values["classes"] = _names(arrays["classes"])
    if "logit_scale" in arrays:
        values["logit_scale"] = scale = _floats(arrays["logit_scale"]).item()
        if 0 < scale < 5:  # CLIP's parameter of that name is 4.6, the logarithm of 100
            advice = f"if that is its logarithm, save {math.exp(scale):.4g}"
            warnings.warn(f"`logit_scale` is only {scale:.4g}: {advice}", stacklevel=2)
    return Features(**values)


def _floats(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        values = values.detach().cpu()
        return values.to(torch.promote_types(values.dtype, torch.float32))
    # float64 stays as it is: its range may not fit float32 until the rows are scaled.
    array = np.asarray(values)
    if array.dtype.kind in "cV":
        raise ValueError(f"features must be real numbers, not {array.dtype.name}")
    return torch.from_numpy(array.astype(np.float64 if array.itemsize > 4 else np.float32))


def _indices(values: Any) -> Tensor:
    array = np.asarray(values.cpu() if isinstance(values, Tensor) else values)
    if array.dtype.kind not in "iuf" or not np.array_equal(array, array.round()):
        raise ValueError("`label` must hold class indices, as whole numbers")
    column = array.ndim == 2 and array.shape[1] == 1
    return torch.from_numpy((array[:, 0] if column else array).astype(np.int64))


def _names(values: Any) -> list[str]:
    array = np.ravel(values)
    check_count(array.size)
    names = [item.decode() if isinstance(item, bytes) else str(item) for item in array.tolist()]
    check_length("the class name", max(names, key=len, default=""), MAX_NAME_LETTERS)
    return names


def _shape_of(name: str, matrix: Tensor) -> tuple[int, int]:
    if matrix.ndim != 2 or not matrix.numel():
        raise ValueError(f"`{name}` must be a matrix with rows, not of shape {tuple(matrix.shape)}")
    return matrix.shape[0], matrix.shape[1]
