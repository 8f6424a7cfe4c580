"""A base for methods in plain PyTorch that take one feature at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.options import Options, number
from fastta.core.tensors import product, unit
from fastta.methods.cache.slots import MAX_LOGIT_SCALE
from fastta.methods.contract import Can

EVERY_STEPWISE_CAN = Can.ONLY_READ | Can.SAVE


@dataclass(frozen=True, kw_only=True)
class StepwiseOptions(Options):
    logit_scale: float = number(100.0, 0.001, MAX_LOGIT_SCALE)


class Stepwise(ABC):
    """A subclass keeps what it learns in tensor attributes, which are saved with it."""

    def __init__(self, text: Tensor, options: StepwiseOptions) -> None:
        self._logit_scale = options.logit_scale
        self._text = unit(text.detach()).float()
        self._seen = 0

    def step(self, features: Tensor, *, update: bool = True) -> Tensor:
        """(B, d) -> logits (B, C), in order. A zero or non-finite feature gives a row of NaN."""
        features = unit(features.detach().to(self._text.device)).float()
        logits = self._logit_scale * product(features, self._text)
        answer = self._predict_and_learn if update else self._predict
        for row in features.isfinite().all(1).nonzero()[:, 0].tolist():
            logits[row] = answer(features[row], logits[row].clone())
        return logits

    def state_dict(self) -> dict[str, Tensor]:
        tensors = {name: x.clone() for name, x in vars(self).items() if isinstance(x, Tensor)}
        return tensors | {"seen": torch.tensor(self._seen)}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        for name, value in vars(self).items():
            if isinstance(value, Tensor):
                value.copy_(state[name])
        self._seen = int(state["seen"])

    def _predict_and_learn(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        logits = self._predict(feature, zero_shot)
        self._seen += 1
        self._learn(feature, zero_shot)
        return logits

    @abstractmethod
    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        """The logits of the next feature."""

    @abstractmethod
    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        """Take in the feature, which `_seen` already counts."""
