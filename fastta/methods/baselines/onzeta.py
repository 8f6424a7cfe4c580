"""OnZeta (Qian and Hu)."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core.options import integer
from fastta.core.tensors import product
from fastta.methods.baselines.stepwise import EVERY_STEPWISE_CAN, Stepwise, StepwiseOptions
from fastta.methods.contract import REQUIRED, declare


@dataclass(frozen=True, kw_only=True)
class OnZetaOptions(StepwiseOptions):
    length: int = integer(1, 1, 2**53)


class OnZeta(Stepwise):
    """Its mixing weight needs the stream's `length` beforehand."""

    def __init__(self, text: Tensor, *, length: int, **options: Any) -> None:
        self._options = OnZetaOptions(length=length, **options)
        super().__init__(text, self._options)
        self._proxies = self._text.clone()
        self._boosts = self._text.new_zeros(len(text))

    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        self._latest = balanced, visual = (
            (zero_shot + self._boosts).softmax(0),
            (product(feature, self._proxies) / 0.04).softmax(0),
        )
        return balanced.lerp(
            visual, 0.4 * math.sqrt(min(1, (self._seen + 1) / self._options.length))
        ).log()

    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        rate, (balanced, visual) = 1 / math.sqrt(self._seen), self._latest
        self._boosts = (self._boosts - 20 * rate * (balanced - 1 / len(balanced))).clamp(min=0)
        moved = self._proxies.addr(visual - balanced, feature, alpha=-12.5 * rate)
        self._proxies = torch.nn.functional.normalize(moved, dim=1)


ONZETA = declare(OnZeta, OnZetaOptions, EVERY_STEPWISE_CAN, length=REQUIRED)
