"""OnZeta (Qian and Hu)."""

import math

import torch
from torch import Tensor

from fastta.core.options import check_integer
from fastta.core.tensors import product
from fastta.methods.stepwise import Stepwise


class OnZeta(Stepwise):
    """Its mixing weight needs the stream's `length` beforehand."""

    def __init__(self, text: Tensor, *, length: int, logit_scale: float = 100.0) -> None:
        super().__init__(text, logit_scale)
        self._length = check_integer("length", length, 1, 2**53)
        self._proxies = self._text.clone()
        self._boosts = self._text.new_zeros(len(text))

    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        self._latest = balanced, visual = (
            (zero_shot + self._boosts).softmax(0),
            (product(feature, self._proxies) / 0.04).softmax(0),
        )
        return balanced.lerp(visual, 0.4 * math.sqrt(min(1, (self._seen + 1) / self._length))).log()

    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        rate, (balanced, visual) = 1 / math.sqrt(self._seen), self._latest
        self._boosts = (self._boosts - 20 * rate * (balanced - 1 / len(balanced))).clamp(min=0)
        moved = self._proxies.addr(visual - balanced, feature, alpha=-12.5 * rate)
        self._proxies = torch.nn.functional.normalize(moved, dim=1)
