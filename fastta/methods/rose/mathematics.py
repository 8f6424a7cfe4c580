"""ROSE-TTA, one step at a time."""

import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.scoring import complete, votes
from fastta.methods.cache.slots import (
    POLICIES,
    Policy,
    Slots,
    Verdict,
    slot_dots,
)
from fastta.methods.cache.stability import entropy, instability, perturb
from fastta.methods.rose.class_graph import ClassGraph
from fastta.methods.rose.settings import RoseOptions


@dataclass(frozen=True)
class Rose:
    options: RoseOptions
    classes: Classes
    slots: Slots
    noise: Tensor  # ε (n, d)
    noise_dots: Tensor  # ε·F (n, C, K); kept up to date for the kernels, which may take over
    links: Tensor | None  # for text completion
    graph: ClassGraph | None  # for graph completion
    last_used: Tensor | None  # (C, K), for LRU eviction

    def step(self, feature: Tensor, update: bool) -> Tensor:
        """The logits of one unit feature."""
        options = self.options
        cosines = self.classes.cosines(feature)
        noisy = perturb(feature, self.noise[: options.noisy_copies], options.sigma)

        if update and options.update_first:
            verdict = self._admit(feature, noisy, cosines)
        logits = options.logit_scale * cosines + options.alpha * self._scores(feature, noisy)
        if update and not options.update_first:
            verdict = self._admit(feature, noisy, cosines)
        if update:
            self.count(verdict)
        return logits

    def count(self, verdict: Verdict) -> None:
        before = self.slots.held()
        self.slots.count(verdict)
        if self.graph is not None:
            for label, _ in (before != self.slots.held()).nonzero().tolist():
                self.graph.follow(self.classes.text, self.slots, label)

    def _scores(self, feature: Tensor, noisy: Tensor) -> Tensor:
        options, held = self.options, self.slots.held()
        voting = held if options.update_first else held & ~self.slots.near_copies(feature)
        weights = voting.to(feature.dtype)

        if options.refinement == "pseudo":
            scores = self._refine_by_pseudo_label(feature, noisy, weights)
        else:
            scores = self._refine_by_gradient(feature, weights)

        if self.links is not None:
            counts = weights.sum(1)
            return complete(
                scores, counts, options.capacity, self.links, self.classes.equal_classes
            )
        if self.graph is not None:
            signal = self.classes.cosines(feature) + (weights * self.slots.dots(feature)).sum(1)
            return scores + self.classes.equal_classes.tie(product(signal, self.graph.mixing))
        return scores

    def _refine_by_pseudo_label(self, feature: Tensor, noisy: Tensor, weights: Tensor) -> Tensor:
        """Eq. 8 and 9: moving each entry along f multiplies its class's score."""
        beta, eta, classes = self.options.beta, self.options.eta, len(weights)
        scores = votes(self.slots.dots(torch.cat([feature[None], noisy])), weights, beta)
        consensus = scores[1:].mean(0) if len(noisy) else scores[0]
        confidence = 1 - entropy(consensus) / math.log(classes)
        return scores[0] * torch.exp(beta * eta * confidence * (consensus.softmax(0) - 1 / classes))

    def _refine_by_gradient(self, feature: Tensor, weights: Tensor) -> Tensor:
        beta = self.options.beta
        with torch.inference_mode(False), torch.enable_grad():
            entries = self.slots.features.clone().requires_grad_()
            scores = votes(slot_dots(feature.clone(), entries), weights.clone(), beta)
            loss = -(scores.softmax(0) * scores.log_softmax(0)).sum()
            (gradient,) = torch.autograd.grad(loss, entries)
        moved = self.slots.features - self.options.eta * gradient
        return votes(slot_dots(feature, moved), weights, beta)

    def _admit(self, feature: Tensor, noisy: Tensor, cosines: Tensor) -> Verdict:
        if self.classes.rejects(cosines):
            return Verdict.REJECTED
        label, scale, wide = int(cosines.argmax()), self.options.logit_scale, self.slots.ranks.dtype
        logits = scale * cosines.to(wide)
        noisy_logits = scale * self.classes.cosines(noisy).to(wide)
        rank = torch.stack([entropy(logits), instability(logits, noisy_logits)])

        if self.last_used is not None:
            self.last_used[label, self._nearest(feature, label)] = self.slots.tally.sum()
        verdict, slot = self.slots.offer(feature, label, rank, self._policy(feature, label))
        if slot is not None:
            self.noise_dots[:, label, slot] = product(feature, self.noise)
            if self.graph is not None:
                self.graph.follow(self.classes.text, self.slots, label)
            if self.last_used is not None:
                self.last_used[label, slot] = self.slots.tally.sum()
        return verdict

    def _nearest(self, feature: Tensor, label: int) -> int:
        dots = product(feature, self.slots.features[label])
        return int(dots.masked_fill(~self.slots.held()[label], -torch.inf).argmax())

    def _policy(self, feature: Tensor, label: int) -> Policy:
        """The ablations always replace, and differ only in what."""
        name = self.options.policy
        if name in POLICIES:
            return POLICIES[name]
        if name == "similarity":
            victim = self._nearest(feature, label)
        elif name == "random":
            # Seeded by the stream position, so that there is no generator to save.
            generator = random.Random(f"{self.options.seed} {int(self.slots.tally.sum())}")
            victim = int(generator.random() * self.options.capacity)
        elif self.last_used is None:
            victim = int(self.slots.positions[label].argmin())
        else:
            victim = int(self.last_used[label].argmin())
        return lambda ranks, rank: victim
