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
from fastta.methods.gaussian.head import Head, fit_head
from fastta.methods.gaussian.settings import (
    LONGEST_INTERVAL,
    SHORTEST_INTERVAL,
    GaussianOptions,
    GaussianSettings,
)
from fastta.methods.gaussian.sums import RowSums, Sums, add_to
from fastta.methods.gaussian.teaching import Correction, fit_correction
from fastta.methods.gaussian.trend import Trend
from fastta.methods.gaussian.window import Window


@dataclass(frozen=True)
class Gaussian:
    options: GaussianOptions
    settings: GaussianSettings
    classes: Classes
    slots: Slots  # each class's latest features, to recognise duplicates by; they do not vote
    pending: Tensor  # (LONGEST_INTERVAL, D): the window's joined rows, by position; else 0
    added: Tensor  # (LONGEST_INTERVAL, C): what their labels add to the zero-shot logits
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
        options, settings, head = self.options, self.settings, self.head
        new = slice(first := interval.start % LONGEST_INTERVAL, first + len(interval))
        self.added[new] /= head.inverse_temperature  # labels are not cooled
        news = RowSums.of(self.pending[new])
        for sums in filter(None, (self.sums, self.recent)):
            add_to(sums.rows, news)

        # Every place that may hold a row, oldest first. The first few are leaving the window.
        oldest_age = min(interval.stop, options.max_age or interval.stop)
        length = min(max(oldest_age, SHORTEST_INTERVAL), settings.window + len(interval))
        start = interval.stop - min(length, LONGEST_INTERVAL)
        places = torch.arange(start, interval.stop, device=self.pending.device) % LONGEST_INTERVAL
        rows, dim = self.pending[places], self.classes.text.shape[1]
        zero_shot = self.classes.cosines(rows[:, :dim]).mul_(options.logit_scale)
        window = Window.of(rows, zero_shot, self.added[places], settings)
        if (leaving := len(places) - settings.window) > 0:
            self._settle(window[:leaving], places[:leaving])
            window, places = window[leaving:], places[leaving:]

        ends_generation = options.ends_generation(interval.stop)
        sums = self.recent if self.recent is not None and ends_generation else self.sums
        text = options.logit_scale * self.classes.text
        fit_head(head, window, sums, self.trend.slow, text, options, settings)
        self.tie_head()
        self.added[places] = window.added

        needed = len(options.interval_of(interval.stop))
        if ends_generation or len(places) + needed > LONGEST_INTERVAL:
            self._settle(window, places)
        if self.recent is not None and ends_generation:
            self.recent.move_to(self.sums)
            self.trend.forget()

    def correction_from(self, examples: Examples) -> Correction:
        """It holds until the next refit."""
        joined, dim = torch.cat([examples.features, examples.aux], 1), examples.features.shape[1]
        mean = (self.sums.rows.features / self.sums.rows.seen.clamp(min=1)).float()
        # To the head, an example without aux features has average ones.
        typical = torch.cat([examples.features, mean[dim:].expand_as(examples.aux)], 1)
        filled = joined.where(examples.aux.any(1, keepdim=True), typical)
        logits = self.head_logits(filled, self.classes.cosines(examples.features))
        return fit_correction(joined, examples.labels, logits, self.sums.rows, dim, self.settings)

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

    def _settle(self, window: Window, places: Tensor) -> None:
        """Add rows to the sums with the labels that they have, and free their places."""
        final = window.sums(self.settings)
        for sums in filter(None, (self.sums, self.recent)):
            add_to(sums.classes, final)
        self.pending.index_fill_(0, places, 0)
        self.added.index_fill_(0, places, 0)
