"""Choosing views by their likeness to the plain view.

A model can be surest of a crop that shows something else: a blurred piece of a satellite photo, or
one sleeve of a dress. A crop whose feature stays near the plain view's still shows the same thing.
"""

import math

from torch import Tensor

from fastta.core.tensors import product, unit
from fastta.methods.rta.evidence import lowest_views


def nearest_views(views: Tensor, keep: float) -> Tensor:
    """The share `keep` of unit views (..., V, d): the plain view, then the crops nearest to it."""
    distances = 1 - product(views[..., :1, :], views)[..., 0, :]
    distances[..., 0].fill_(-math.inf)  # rounding must not put a crop first
    return views.take_along_dim(lowest_views(distances, keep)[..., None], -2)


def anchored_mean(views: Tensor) -> Tensor:
    """The unit mean of views (..., V, d), in which the first weighs as much as all the others."""
    plain, crops = views[..., 0, :], views[..., 1:, :]
    return unit(plain + crops.mean(-2)) if crops.shape[-2] else plain
