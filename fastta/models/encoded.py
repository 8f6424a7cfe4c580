"""What encoding gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True, kw_only=True, eq=False)
class Encoded:
    """The unit features of N images. An image with an error has rows of NaN."""

    paths: list[str | None]  # None for an image that was not given as a file
    errors: list[str | None]
    views: Tensor = field(repr=False)  # (N, views, d), the plain view first
    aux: Tensor | None = field(default=None, repr=False)  # (N, the aux model's width)
    # (N, 9, d), for 3 x 3 parts of each image, if they were asked for and the model has them
    regions: Tensor | None = field(default=None, repr=False)
    _keys: list[str | None] = field(repr=False)  # names for the images' content, where asked for

    @property
    def features(self) -> Tensor:
        """(N, d)."""
        return self.views[:, 0]

    def __len__(self) -> int:
        return len(self.paths)


def joined(batches: Sequence[Encoded]) -> Encoded:
    if not batches:
        return Encoded(paths=[], errors=[], views=torch.empty(0, 1, 0), _keys=[])
    aux = [batch.aux for batch in batches if batch.aux is not None]
    regions = [batch.regions for batch in batches if batch.regions is not None]
    return Encoded(
        paths=[path for batch in batches for path in batch.paths],
        errors=[error for batch in batches for error in batch.errors],
        views=_concatenated([batch.views for batch in batches]),
        aux=_concatenated(aux) if aux else None,
        regions=_concatenated(regions) if regions else None,
        _keys=[key for batch in batches for key in batch._keys],
    )


def selected(
    encoded: Encoded, rows: Sequence[int], device: torch.device | str | None = None
) -> Encoded:
    return Encoded(
        paths=[encoded.paths[row] for row in rows],
        errors=[encoded.errors[row] for row in rows],
        views=encoded.views[list(rows)].to(device),
        aux=None if encoded.aux is None else encoded.aux[list(rows)].to(device),
        regions=None if encoded.regions is None else encoded.regions[list(rows)].to(device),
        _keys=[encoded._keys[row] for row in rows],
    )


def readable_rows(encoded: Encoded) -> list[int]:
    return [row for row, error in enumerate(encoded.errors) if error is None]


def without_errors(encoded: Encoded) -> Encoded:
    """For examples and calibration, where every image must count."""
    if not len(encoded):
        raise ValueError("there are no images")
    for row, error in enumerate(encoded.errors):
        if error:
            name = encoded.paths[row] or f"image {row + 1:,} of {len(encoded):,}"
            raise ValueError(f"{name} can't be read: {error}")
    return encoded


def _concatenated(batches: Sequence[Tensor]) -> Tensor:
    """A batch in which nothing could be read does not know the features' width."""
    width = max(batch.shape[-1] for batch in batches)
    return torch.cat(
        [b if b.shape[-1] else b.new_full((*b.shape[:-1], width), torch.nan) for b in batches]
    )
