"""MTA (Zanella and Ben Ayed, CVPR 2024): the densest place among an image's views."""

import torch
from torch import Tensor

from fastta.core.tensors import product, unit

# The authors' values.
_NEAR_SHARE = 0.3  # of the other views, which set a view's bandwidth
_AGREEMENT_WEIGHT = 4.0  # λ_q
_TEMPERATURE = 0.2  # λ_y
_ROUNDS = 5
_LEAST_BANDWIDTH = 1e-6  # an image of one colour has equal views


def find_mode(views: Tensor, logits: Tensor) -> Tensor:
    """The unit mode (..., d) of unit views (..., V, d) with logits (..., V, C).

    Mean shift starts from the plain view. It takes turns with weighing the views: an inlier is near
    the mode, and predicts what other inliers do.
    """
    count = views.shape[-2]
    if count == 1:
        return views[..., 0, :]
    near = max(1, int(_NEAR_SHARE * (count - 1)))
    nearest = _squared_distances(views, views).sort().values[..., 1 : 1 + near]
    bandwidths = nearest.mean(-1).clamp(min=_LEAST_BANDWIDTH)[..., None, :]
    predictions = logits.softmax(-1)
    agreement = _AGREEMENT_WEIGHT * product(predictions, predictions)

    def log_density(mode: Tensor) -> Tensor:
        return -_squared_distances(mode, views) / bandwidths

    mode, trust = views[..., :1, :], torch.zeros_like(bandwidths)  # trust: the inliers' logits
    for _ in range(_ROUNDS):
        density = log_density(mode).exp()
        for _ in range(_ROUNDS):
            trust = (density + product(trust.softmax(-1), agreement)) / _TEMPERATURE
        for _ in range(_ROUNDS):
            mode = unit(product((log_density(mode) + trust).softmax(-1), views.mT))
    return mode[..., 0, :]


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    return (2 - 2 * product(first, second)).clamp(min=0)
