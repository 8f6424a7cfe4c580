"""The classes, as every cache sees them."""

from dataclasses import dataclass

from torch import Tensor

from fastta.core.tensors import EqualClasses, product


@dataclass(frozen=True)
class Classes:
    text: Tensor  # (C, d), unit rows
    equal_classes: EqualClasses
    min_similarity: Tensor  # (), -inf when every image is accepted

    def cosines(self, features: Tensor) -> Tensor:
        return self.equal_classes.tie(product(features, self.text))

    def rejects(self, cosines: Tensor) -> bool:
        return bool(cosines.max() < self.min_similarity)
