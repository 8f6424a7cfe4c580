"""BCA (Zhou et al., CVPR 2025)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core.options import number
from fastta.core.tensors import product, unit
from fastta.methods.baselines.stepwise import EVERY_STEPWISE_CAN, Stepwise, StepwiseOptions
from fastta.methods.contract import declare


@dataclass(frozen=True, kw_only=True)
class BcaOptions(StepwiseOptions):
    centre_threshold: float = number(0.05, 0, 1)
    centre_weight: float = number(50_000, 1, 1e6)
    prior_threshold: float = number(0.65, 0, 1)
    prior_weight: float = number(10, 1, 1e6)


class Bca(Stepwise):
    """Each class has a centre, which starts as its text, and each centre a prior over the classes.

    Both are running means of the images that are surer than a threshold, and start with the weight
    of so many images. The priors take C × C numbers.
    """

    def __init__(self, text: Tensor, **options: Any) -> None:
        self._options = BcaOptions(**options)
        super().__init__(text, self._options)
        ones = self._text.new_ones(len(text))
        self._centre_counts = self._options.centre_weight * ones
        self._prior_counts = self._options.prior_weight * ones
        self._centres, self._priors = self._text.clone(), ones.diag()
        self._posterior = ones / len(text)  # of the latest feature

    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        likelihood = (self._logit_scale * product(feature, self._centres)).softmax(0)
        self._posterior = product(likelihood, self._priors.T)
        return self._posterior.clamp(min=torch.finfo(torch.float32).tiny).log()

    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        confidence, label = self._posterior.max(0)
        if confidence > self._options.centre_threshold:
            self._centres[label] = unit(self._centre_counts[label] * self._centres[label] + feature)
            self._centre_counts[label] += 1
        if confidence > self._options.prior_threshold:
            self._prior_counts[label] += 1
            rate = 1 / self._prior_counts[label]
            self._priors[label] = self._priors[label].lerp(self._posterior, rate)


BCA = declare(Bca, BcaOptions, EVERY_STEPWISE_CAN)
