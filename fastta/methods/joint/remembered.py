"""Points that a collection takes over from an earlier one. They belong to no image of its own."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core.labels import UNLABELLED
from fastta.core.tensors import unit
from fastta.methods.joint.points import DistinctImages, as_spaces
from fastta.methods.joint.search import find_neighbours

SAME_PHOTO = 0.9999  # a cosine, since remembered features may have been rounded


@dataclass(frozen=True)
class PointTable:
    """A row for each point of a collection, remembered ones included."""

    spaces: list[Tensor]  # unit features, and aux if there are any
    probabilities: Tensor  # (points, C + 1); the last is "no class", and 1 for a rejected point
    labels: Tensor  # the user's: a class, NO_CLASS or UNLABELLED


def with_remembered(
    spaces: list[Tensor], features: Any, aux: Any
) -> tuple[DistinctImages, list[int]]:
    """The points of the images and of what is remembered, and each remembered row's point."""
    earlier = as_spaces(features, aux, spaces[0].device)
    widths, wanted = ([space.shape[1] for space in given] for given in (earlier, spaces))
    if widths != wanted:
        raise ValueError(f"the remembered features must have the widths {wanted}, not {widths}")
    joined = [torch.cat(pair).float() for pair in zip(spaces, earlier, strict=True)]

    count = len(spaces[0])
    if count and len(earlier[0]):
        # A photo that is here again takes its new features, which makes the two one point.
        rows = unit(joined[0]).nan_to_num_()
        near = find_neighbours(rows[:count], 1, rows[count:])
        is_here = near.cosines[:, 0] > SAME_PHOTO
        for space in joined:
            space[count:][is_here] = space[near.indices[is_here, 0]]

    points = DistinctImages.find(joined)
    of_image, of_remembered = points.of_image.tensor_split([count])
    return DistinctImages(points.spaces, of_image), of_remembered.tolist()


def labels_by_point(points: list[int], labels: Any) -> dict[int, int]:
    """From each remembered row's point and label."""
    pairs = sorted(zip(points, torch.as_tensor(labels).tolist(), strict=True))
    return {point: label for point, label in pairs if point >= 0 and label != UNLABELLED}


def checked_remembered(pairs: Tensor | None, point_count: int) -> dict[int, int]:
    """Remembered labels by point, from the rows of a point and a label that were saved."""
    if pairs is None:
        return {}
    is_table = pairs.dtype == torch.int64 and pairs.shape[1:] == (2,)
    if not is_table or ((pairs[:, 0] < 0) | (pairs[:, 0] >= point_count)).any():
        raise ValueError("remembered must hold pairs of a row of its features and a label")
    return dict(pairs.tolist())
