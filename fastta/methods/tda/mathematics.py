"""TDA (Karmanov et al., CVPR 2024), one step at a time."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.methods.cache.classes import Classes
from fastta.methods.cache.scoring import votes
from fastta.methods.cache.slots import Slots, Verdict, entropy_policy
from fastta.methods.cache.stability import entropy
from fastta.methods.tda.settings import TdaOptions

# csrc/stages/negatives.h has the same values.
NEGATIVE_ENTROPY = (0.2, 0.5)  # in nats over bits, as the authors' code has it
MASK_PROBABILITY = 0.03
MASK_WIDTH = 33  # no more classes can each exceed MASK_PROBABILITY


@dataclass(frozen=True)
class Tda:
    options: TdaOptions
    classes: Classes
    slots: Slots
    negatives: Slots
    masks: Tensor  # (C, K, MASK_WIDTH): the classes that each negative votes against, then -1

    def step(self, feature: Tensor, update: bool) -> Tensor:
        """The logits of one unit feature."""
        options = self.options
        cosines = self.classes.cosines(feature)
        if update:
            verdicts = self._admit(feature, cosines)

        weights = self.slots.held().to(feature.dtype)
        logits = (
            options.logit_scale * cosines
            + options.alpha * votes(self.slots.dots(feature), weights, options.beta)
            - options.negative_alpha * self._penalties(feature)
        )
        if update:
            self.slots.count(verdicts[0])
            self.negatives.count(verdicts[1])
        return logits

    def count(self, verdict: Verdict) -> None:
        self.slots.count(verdict)
        self.negatives.count(verdict)

    def _penalties(self, feature: Tensor) -> Tensor:
        affinities = torch.exp(self.negatives.dots(feature) - 1)
        against = self.negatives.held()[..., None] & (self.masks >= 0)
        terms = affinities[..., None].expand_as(against)[against]
        penalties = feature.new_zeros(len(self.masks))
        return penalties.index_put_((self.masks[against].long(),), terms, accumulate=True)

    def _admit(self, feature: Tensor, cosines: Tensor) -> tuple[Verdict, Verdict]:
        if self.classes.rejects(cosines):
            return Verdict.REJECTED, Verdict.REJECTED
        label = int(cosines.argmax())
        logits = self.options.logit_scale * cosines.to(self.slots.ranks.dtype)
        rank = torch.stack([entropy(logits), logits.new_zeros(())])
        verdict, _ = self.slots.offer(feature, label, rank, entropy_policy)

        low, high = NEGATIVE_ENTROPY
        if not low < float(rank[0]) / math.log2(len(logits)) < high:
            return verdict, Verdict.DECLINED
        negative_verdict, slot = self.negatives.offer(feature, label, rank, entropy_policy)
        if slot is not None:
            likely = (logits.softmax(0) > MASK_PROBABILITY).nonzero()[:, 0]
            self.masks[label, slot] = -1
            self.masks[label, slot, : len(likely)] = likely
        return verdict, negative_verdict
