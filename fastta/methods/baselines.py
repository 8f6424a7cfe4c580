"""DOTA and OnZeta in plain PyTorch, for `fastta eval` to compare with."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from fastta.core.options import check_integer, check_number
from fastta.core.tensors import product, unit
from fastta.reference.slots import MAX_LOGIT_SCALE

# The authors' values for each data set.
DOTA_VALUES = {
    "dtd": {"eta": 0.3, "rho": 0.02},
    "pets": {"eta": 0.3, "rho": 0.02},
    "flowers102": {"eta": 0.2, "rho": 0.02},
    "cars": {"eta": 0.3, "rho": 0.01},
    "imagenet": {"eta": 0.2, "rho": 0.005},
}


class _Baseline(ABC):
    def __init__(self, text: Tensor, logit_scale: float) -> None:
        self._logit_scale = check_number("logit_scale", logit_scale, 0.001, MAX_LOGIT_SCALE)
        self._text = unit(text.detach()).float()
        self._seen = 0

    def step(self, features: Tensor) -> Tensor:
        """(B, d) -> logits (B, C), in order. A zero or non-finite feature gives a row of NaN."""
        features = unit(features.detach().to(self._text.device)).float()
        logits = self._logit_scale * product(features, self._text)
        for row in features.isfinite().all(1).nonzero()[:, 0].tolist():
            self._seen += 1
            logits[row] = self._adapt(features[row], logits[row])
        return logits

    @abstractmethod
    def _adapt(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        """Predict, then learn from the feature."""


class Dota(_Baseline):
    """DOTA (Han et al.), with the covariance inverted every 32 steps instead of at each one.

    It keeps a covariance for each class: 1 GB at C = 1000, d = 512.
    """

    _PERIOD = 32
    _SHRINKAGE = 1e-4

    def __init__(
        self, text: Tensor, *, logit_scale: float = 100.0, eta: float = 0.3, rho: float = 0.02
    ) -> None:
        super().__init__(text, logit_scale)
        self._eta = check_number("eta", eta, 0, 1000)
        self._rho = check_number("rho", rho, 0, 1000)
        classes, width = text.shape
        self._identity = torch.eye(width, dtype=torch.float32, device=text.device)
        self._counts = self._text.new_ones(classes)
        self._means = torch.full_like(self._text, 0.001)
        self._scatters = (0.002 * self._identity).repeat(classes, 1, 1)  # count × covariance
        self._deviations = self._text.new_zeros(classes, self._PERIOD, width)
        self._invert()

    def _adapt(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        weight = (self._rho * self._counts.mean()).clamp(max=self._eta)
        discriminant = (self._directions * (feature - self._means / 2)).sum(1)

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
        return zero_shot + weight * discriminant

    def _invert(self) -> None:
        weights = (1 - self._SHRINKAGE) / (len(self._counts) * self._counts)
        covariance = product(weights, self._scatters.flatten(1).T).view_as(self._identity)
        self._precision = torch.linalg.inv(covariance + self._SHRINKAGE * self._identity)
        self._directions = product(self._means, self._precision)


class OnZeta(_Baseline):
    """OnZeta (Qian and Hu). Its mixing weight needs the stream's `length` beforehand."""

    def __init__(self, text: Tensor, *, length: int, logit_scale: float = 100.0) -> None:
        super().__init__(text, logit_scale)
        self._length = check_integer("length", length, 1, 2**53)
        self._proxies = self._text.clone()
        self._boosts = self._text.new_zeros(len(text))

    def _adapt(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        rate = 1 / math.sqrt(self._seen)
        balanced = (zero_shot + self._boosts).softmax(0)
        visual = (product(feature, self._proxies) / 0.04).softmax(0)

        self._boosts = (self._boosts - 20 * rate * (balanced - 1 / len(balanced))).clamp(min=0)
        moved = self._proxies.addr_(visual - balanced, feature, alpha=-12.5 * rate)
        self._proxies = torch.nn.functional.normalize(moved, dim=1)
        return balanced.lerp(visual, 0.4 * math.sqrt(min(1, self._seen / self._length))).log()
