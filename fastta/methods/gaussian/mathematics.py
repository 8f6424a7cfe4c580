"""The Gaussian method: a linear head on top of CLIP, refitted at fixed stream positions.

docs/gaussian.md explains each formula. A "joined" row is a unit feature followed by its unit aux
feature, if there is one.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.examples import Examples
from fastta.methods.cache.slots import Slots, Verdict
from fastta.methods.gaussian.head import Head, Sums, fit_head
from fastta.methods.gaussian.settings import LONGEST_INTERVAL, GaussianOptions, GaussianSettings
from fastta.methods.gaussian.teaching import Correction, fit_correction
from fastta.methods.gaussian.trend import Trend, votes

LEAST_LABEL = 1e-20  # subnormal numbers would make a product many times slower on a CPU


@dataclass(frozen=True)
class Gaussian:
    options: GaussianOptions
    settings: GaussianSettings
    classes: Classes
    slots: Slots  # each class's latest features, to recognise duplicates by; they do not vote
    pending: Tensor  # (LONGEST_INTERVAL, D): joined rows to learn from, by position; else 0
    added: Tensor  # (LONGEST_INTERVAL, C): what their steps added to the cooled zero-shot logits
    head: Head
    trend: Trend
    sums: Sums
    recent: Sums | None  # with max_age, the current generation's part of the sums

    def step(self, feature: Tensor, update: bool, aux: Tensor | None = None) -> Tensor:
        """The logits of one unit feature. The caller refits at the end of each interval."""
        joined = feature if aux is None else torch.cat([feature, aux])
        cosines = self.classes.cosines(feature)
        logits = self.head_logits(joined, cosines)
        doubt = self.apply_trend(logits, cosines)
        if update:
            position = int(self.slots.tally.sum())
            verdict = self._admit(feature, cosines, position)
            if verdict in (Verdict.FILLED, Verdict.REPLACED) and self._is_new_scene(feature):
                zero_shot, row = self.options.logit_scale * cosines, position % LONGEST_INTERVAL
                self.pending[row] = joined
                cooling = self.head.inverse_temperature * (1 - doubt) + doubt
                self.added[row] = logits - cooling * zero_shot
                self.trend.anchor.copy_(feature)
                self.trend.observe(zero_shot + self.head.bias, self.head.in_play)
            self.count(verdict)
        return logits

    def count(self, verdict: Verdict) -> None:
        self.slots.count(verdict)

    def head_logits(self, joined: Tensor, cosines: Tensor) -> Tensor:
        head = self.head
        learned = self.classes.equal_classes.tie(product(joined, head.directions)).add_(
            head.offsets
        )
        return learned.addcmul_(cosines, self.options.logit_scale * head.inverse_temperature)

    def apply_trend(self, logits: Tensor, cosines: Tensor) -> Tensor:
        """Complete the head's logits in place, and return how far they went back to zero-shot.

        The head is doubted while the classes that are coming are ones that it has hardly seen.
        """
        head, zero_shot = self.head, self.options.logit_scale * cosines
        doubt = (self.trend.forecast() * head.novelty).mean().clamp(0, 1)
        logits += doubt * (zero_shot - logits)
        logits += self.classes.equal_classes.tie(head.follow * self.trend.prior(head.in_play))
        return doubt

    def refit(self, interval: range) -> None:
        """Learn from the interval that has just ended. Nothing here waits for the device."""
        rows = slice(first := interval.start % LONGEST_INTERVAL, first + len(interval))
        news = self._summarise(self.pending[rows], self.added[rows])
        self.pending[rows], self.added[rows] = 0, 0
        for sums in filter(None, (self.sums, self.recent)):
            sums.add(news)

        options, lately = self.options, self.trend.slow.clone()
        if self.recent is not None and interval.stop % (options.generation or 1) == 0:
            self.recent.move_to(self.sums)
            self.trend.forget()
        text = options.logit_scale * self.classes.text
        fit_head(self.head, self.sums, lately, text, options, self.settings)
        self.head.follow.copy_(options.follow * self.head.inverse_temperature)
        self.tie_head()

    def correction_from(self, examples: Examples) -> Correction:
        """It holds until the next refit."""
        joined, dim = torch.cat([examples.features, examples.aux], 1), examples.features.shape[1]
        mean = (self.sums.features / self.sums.seen.clamp(min=1)).float()
        # To the head, an example without aux features has average ones.
        typical = torch.cat([examples.features, mean[dim:].expand_as(examples.aux)], 1)
        filled = joined.where(examples.aux.any(1, keepdim=True), typical)
        logits = self.head_logits(filled, self.classes.cosines(examples.features))
        return fit_correction(joined, examples.labels, logits, self.sums, dim, self.settings)

    def tie_head(self) -> None:
        for by_class in (self.head.directions.T, self.head.offsets, self.head.bias):
            self.classes.equal_classes.tie(by_class)

    def _admit(self, feature: Tensor, cosines: Tensor, position: int) -> Verdict:
        if self.classes.rejects(cosines):
            return Verdict.REJECTED
        label = int(cosines.argmax())
        # The kernels replace the highest rank, which this makes the oldest entry.
        rank = self.slots.ranks.new_tensor([-position, 0])
        oldest = int(self.slots.positions[label].argmin())
        return self.slots.offer(feature, label, rank, lambda *_: oldest)[0]

    def _is_new_scene(self, feature: Tensor) -> bool:
        """A camera's many frames of one scene are one piece of evidence, not many."""
        return bool((feature * self.trend.anchor).sum() < self.head.same_scene)

    def _summarise(self, rows: Tensor, added: Tensor) -> Sums:
        """Label the rows that are not zero."""
        settings, learned = self.settings, rows.any(1, keepdim=True)
        features = rows[:, : self.classes.text.shape[1]]
        logits = self.classes.cosines(features).mul_(self.options.logit_scale)
        shares = votes(logits, settings).mul_(learned).sum(0)
        reach = (settings.reach_sharpness * logits).softmax(1).mul_(learned).sum(0)
        # Zero-shot at full strength, so that the head's mistakes feed less on themselves.
        labels = logits.add_(added).mul_(settings.label_sharpness).softmax(1)
        labels = torch.threshold_(labels, LEAST_LABEL, 0).mul_(learned)
        return Sums(
            seen=learned.sum(),
            features=rows.sum(0),
            squares=product(rows.T, rows.T),
            shares=shares,
            reach=reach,
            counts=labels.sum(0),
            by_class=product(labels.T, rows.T),
        )
