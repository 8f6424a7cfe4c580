"""The ROSE paper's class graph (its Eq. 6 and 7)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.cache.slots import Slots

MIN_ENTROPY = 1e-6


def class_sums(features: Tensor, ranks: Tensor, held: Tensor) -> Tensor:
    """S_c = Σ_j √w_cj F_cj, with w = √((1 − δ) / h)."""
    entropy, instability = ranks.unbind(-1)
    weights = ((1 - instability).clamp(min=0) / entropy.clamp(min=MIN_ENTROPY)) ** 0.25
    return (torch.where(held, weights, 0)[..., None] * features).sum(-2)


@dataclass(frozen=True)
class ClassGraph:
    sums: Tensor  # S (C, d)
    spread: Tensor  # A = W Wᵀ S (C, d)
    gram: Tensor  # A Aᵀ (C, C)
    mixing: Tensor  # Ĝ = row-softmax(A Aᵀ), in the features' type

    @classmethod
    def build(cls, text: Tensor, slots: Slots) -> "ClassGraph":
        sums = class_sums(slots.features, slots.ranks, slots.held())
        wide_text = text.to(sums.dtype)
        spread = product(wide_text, product(sums.T, wide_text.T))
        gram = product(spread, spread)
        return cls(sums, spread, gram, gram.softmax(1).to(text.dtype))

    def assign(self, other: "ClassGraph") -> None:
        for name, tensor in vars(other).items():
            getattr(self, name).copy_(tensor)

    def reconcile(self, text: Tensor, slots: Slots) -> None:
        """Rebuild the graph unless it agrees with the slots, in which case it keeps its bits."""
        rebuilt = ClassGraph.build(text, slots)
        for name in ("sums", "spread", "gram"):
            own, fresh = getattr(self, name), getattr(rebuilt, name)
            if bool((own - fresh).abs().max() > 1e-9 * (1 + fresh.abs().max())):
                self.assign(rebuilt)
                return

    def follow(self, text: Tensor, slots: Slots, label: int) -> None:
        """Catch up with a change to one class: a rank-1 update of A, and a rank-2 one of A Aᵀ."""
        if self.gram.dtype != torch.float64:  # differences would drift in fp32
            self.assign(ClassGraph.build(text, slots))
            return
        sums = class_sums(slots.features[label], slots.ranks[label], slots.held()[label])
        change = sums - self.sums[label]
        reach = text.double() @ text[label].double()
        cross = self.spread @ change + change.dot(change) / 2 * reach
        self.sums[label] = sums
        self.spread.addr_(reach, change)
        self.gram.addr_(reach, cross).addr_(cross, reach)
        self.mixing.copy_(self.gram.softmax(1))
