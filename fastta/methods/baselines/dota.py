"""DOTA (Han et al.)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core.options import number
from fastta.core.tensors import product
from fastta.methods.baselines.stepwise import EVERY_STEPWISE_CAN, Stepwise, StepwiseOptions
from fastta.methods.contract import declare

# The authors' values for each data set.
DOTA_VALUES = {
    "dtd": {"eta": 0.3, "rho": 0.02},
    "pets": {"eta": 0.3, "rho": 0.02},
    "flowers102": {"eta": 0.2, "rho": 0.02},
    "cars": {"eta": 0.3, "rho": 0.01},
    "imagenet": {"eta": 0.2, "rho": 0.005},
}


@dataclass(frozen=True, kw_only=True)
class DotaOptions(StepwiseOptions):
    eta: float = number(0.3, 0, 1000)
    rho: float = number(0.02, 0, 1000)


class Dota(Stepwise):
    """The covariance is inverted every 32 steps instead of at each one.

    It keeps a covariance for each class: 1 GB at C = 1000, d = 512.
    """

    _PERIOD = 32
    _SHRINKAGE = 1e-4

    def __init__(self, text: Tensor, **options: Any) -> None:
        self._options = DotaOptions(**options)
        super().__init__(text, self._options)
        classes, width = text.shape
        self._identity = torch.eye(width, dtype=torch.float32, device=text.device)
        self._counts = self._text.new_ones(classes)
        self._means = torch.full_like(self._text, 0.001)
        self._scatters = (0.002 * self._identity).repeat(classes, 1, 1)  # count × covariance
        self._deviations = self._text.new_zeros(classes, self._PERIOD, width)
        self._invert()

    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        weight = (self._options.rho * self._counts.mean()).clamp(max=self._options.eta)
        discriminant = (self._directions * (feature - self._means / 2)).sum(1)
        return zero_shot + weight * discriminant

    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        shares = zero_shot.softmax(0)
        deviations = feature - self._means
        self._deviations[:, self._seen % self._PERIOD] = shares.sqrt()[:, None] * deviations
        self._counts += shares
        rates = (shares / self._counts)[:, None]
        self._means.addcmul_(rates, deviations)
        self._directions.lerp_(product(feature, self._precision), rates)
        if self._seen % self._PERIOD == 0:
            self._scatters.baddbmm_(self._deviations.mT, self._deviations)
            self._invert()

    def _invert(self) -> None:
        weights = (1 - self._SHRINKAGE) / (len(self._counts) * self._counts)
        covariance = product(weights, self._scatters.flatten(1).T).view_as(self._identity)
        self._precision = torch.linalg.inv(covariance + self._SHRINKAGE * self._identity)
        self._directions = product(self._means, self._precision)


DOTA = declare(Dota, DotaOptions, EVERY_STEPWISE_CAN)
