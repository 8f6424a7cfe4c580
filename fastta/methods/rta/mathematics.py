"""RTA's uncertainty cache, one step at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.methods.cache.classes import Classes
from fastta.methods.cache.scoring import complete, votes
from fastta.methods.cache.slots import (
    Slots,
    Verdict,
    uncertainty_policy,
)
from fastta.methods.rta.evidence import evidence_of
from fastta.methods.rta.settings import RtaOptions


@dataclass(frozen=True)
class Rta:
    options: RtaOptions
    classes: Classes
    slots: Slots
    links: Tensor | None  # for text completion

    def step(self, feature: Tensor, update: bool, tuned: Tensor | None = None) -> Tensor:
        """The log-probabilities of one unit feature, whose cosines may come from tuned prompts."""
        options = self.options
        plain = self.classes.cosines(feature)
        cosines = (plain if tuned is None else tuned).to(self.slots.ranks.dtype)

        evidence = evidence_of(cosines, options.evidence, options.strength, options.logit_scale)
        total = evidence.sum() + len(evidence)
        expected = (evidence + 1) / total
        result = expected.log()
        if bool(self.slots.held().any()):
            share = result.new_tensor([options.mix, 1 - options.mix]).log()
            cached = self._cache_logits(feature, cosines).log_softmax(0)
            result = torch.logaddexp(share[0] + result, share[1] + cached)

        if update and self.classes.rejects(plain):
            self.count(Verdict.REJECTED)
        elif update:
            # H(q) − ln C, in a form that keeps its digits where q is nearly uniform.
            excess = len(evidence) * (evidence - evidence.mean()) / total
            relative = len(evidence) * expected
            entropy = (excess - torch.special.xlog1py(relative, excess.clamp(min=-1 + 1e-7))).mean()
            rank = torch.stack([len(evidence) / total, entropy])
            verdict, _ = self.slots.offer(feature, int(result.argmax()), rank, uncertainty_policy)
            self.count(verdict)
        return result.to(feature.dtype)

    def count(self, verdict: Verdict) -> None:
        self.slots.count(verdict)

    def _cache_logits(self, feature: Tensor, cosines: Tensor) -> Tensor:
        options, held = self.options, self.slots.held()
        uncertainty = self.slots.ranks[..., 0]
        highest = uncertainty[held].max()
        voting = held & ~self.slots.near_copies(feature)
        weights = torch.where(voting, (highest - uncertainty) / highest, 0).to(feature.dtype)

        scores = votes(self.slots.dots(feature), weights, options.beta)
        if self.links is not None:
            counts = weights.sum(1)
            scores = complete(
                scores, counts, options.capacity, self.links, self.classes.equal_classes
            )
        return options.alpha * scores + options.anchor * options.logit_scale * cosines
