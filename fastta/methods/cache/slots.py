"""The slot table that every method shares, and the policies for admission to it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor

from fastta.core.options import Options, integer, number
from fastta.core.tensors import product

MAX_CAPACITY = 1024
MAX_LOGIT_SCALE = 1000


@dataclass(frozen=True, kw_only=True)
class CacheOptions(Options):
    """The options that every cache has."""

    logit_scale: float = number(100.0, 0.001, MAX_LOGIT_SCALE)
    min_similarity: float | None = number(None, -1, 1)
    duplicate_similarity: float | None = number(None, 0, 1)
    max_age: int | None = integer(None, 1, 2**53)

    @property
    def duplicate_bar(self) -> float | None:
        """Below 1, which rounding would let an exact repeat miss."""
        bar = self.duplicate_similarity
        return None if bar is None else min(bar, 1 - 1e-5)


class Verdict(IntEnum):
    """What became of a feature. csrc/stages/table.h has the same order."""

    DECLINED = 0
    FILLED = 1
    REPLACED = 2
    INVALID = 3
    REJECTED = 4
    DUPLICATE = 5


# Given the ranks (K, 2) of a full class and a candidate's rank (2,): the slot to replace, if any.
Policy = Callable[[Tensor, Tensor], int | None]


def dual_policy(ranks: Tensor, rank: Tensor) -> int | None:
    """ROSE: beat the entry of highest entropy + instability on both."""
    worst = int(ranks.sum(1).argmax())
    return worst if bool((rank < ranks[worst]).all()) else None


def entropy_policy(ranks: Tensor, rank: Tensor) -> int | None:
    """TDA: beat the entry of highest entropy."""
    worst = int(ranks[:, 0].argmax())
    return worst if bool(rank[0] < ranks[worst, 0]) else None


def uncertainty_policy(ranks: Tensor, rank: Tensor) -> int | None:
    """RTA: beat the entry of highest uncertainty, and the highest entropy of the class."""
    return entropy_policy(ranks, rank) if bool(rank[1] < ranks[:, 1].max()) else None


# csrc/stages/admit.h has the same order.
POLICIES = {"dual": dual_policy, "entropy": entropy_policy, "uncertainty": uncertainty_policy}


def choose_slot(held: Tensor, ranks: Tensor, rank: Tensor, policy: Policy) -> int | None:
    """The first empty slot of a class, or else what the policy says."""
    return policy(ranks, rank) if bool(held.all()) else int(held.int().argmin())


@dataclass(frozen=True)
class Slots:
    features: Tensor  # (C, K, d)
    ranks: Tensor  # (C, K, 2): the scores for replacement, lower is better
    positions: Tensor  # (C, K): where in the stream each entry came from, -1 if never filled
    tally: Tensor  # one count for each Verdict; their sum is the position of the next feature
    options: CacheOptions

    def held(self) -> Tensor:
        """(C, K): which slots hold an entry. Expired entries are not cleared, only ignored."""
        if self.options.max_age is None:
            return self.positions >= 0
        return self.positions >= (self.tally.sum() - self.options.max_age).clamp(min=0)

    def dots(self, features: Tensor) -> Tensor:
        """(..., C, K): the product of each feature with each slot."""
        return slot_dots(features, self.features)

    def near_copies(self, feature: Tensor) -> Tensor:
        """(C, K): which entries the feature nearly repeats."""
        if self.options.duplicate_bar is None:
            return torch.zeros_like(self.positions, dtype=torch.bool)
        return self.held() & (self.dots(feature) >= self.options.duplicate_bar)

    def offer(
        self, feature: Tensor, label: int, rank: Tensor, policy: Policy
    ) -> tuple[Verdict, int | None]:
        """Store the feature under `label` if it earns a slot. The caller counts the verdict."""
        if bool(self.near_copies(feature)[label].any()):
            return Verdict.DUPLICATE, None
        held = self.held()[label]
        slot = choose_slot(held, self.ranks[label], rank, policy)
        if slot is None:
            return Verdict.DECLINED, None
        self.features[label, slot] = feature
        self.ranks[label, slot] = rank
        self.positions[label, slot] = self.tally.sum()
        return (Verdict.REPLACED if held[slot] else Verdict.FILLED), slot

    def count(self, verdict: Verdict) -> None:
        """End a step: the stream moves on by one position."""
        self.tally[verdict] += 1


def slot_dots(features: Tensor, slots: Tensor) -> Tensor:
    return product(features, slots.flatten(0, 1)).unflatten(-1, slots.shape[:2])
