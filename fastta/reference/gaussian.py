"""The Gaussian method: a linear head on top of CLIP, refitted at fixed stream positions.

docs/gaussian.md explains each formula.
"""

from dataclasses import dataclass, fields

import torch
from torch import Tensor

from fastta.core.options import integer, number
from fastta.core.tensors import product
from fastta.reference.classes import Classes
from fastta.reference.slots import MAX_CAPACITY, CacheOptions, Slots, Verdict

SHORTEST_INTERVAL = 32
LONGEST_INTERVAL = 4096

PRIOR_SHARE = 2.0  # predictions that each class is credited with from the start
LABEL_SHARPNESS = 1.5
LABEL_BALANCE = 2.0
TEXT_PRIOR = 0.5  # the length, against the text's, of the mean of a class without images
SHRINKAGE = 0.5
LEAST_VARIANCE = 0.1  # so that a camera that saw one scene is not overwhelmed by the next
HALF_WEIGHT_IMAGES = 10  # for each class
TEMPERATURE_GROWTH = 0.6  # with the head's weight, so that confidence stays calibrated


@dataclass(frozen=True, kw_only=True)
class GaussianOptions(CacheOptions):
    alpha: float = number(2.0, 0, 1000)
    balance: float = number(1.0, 0, 10)
    capacity: int = integer(5, 1, MAX_CAPACITY)

    @property
    def generation(self) -> int | None:
        """The sums hold the current generation of steps and the one before it."""
        return None if self.max_age is None else max(1, self.max_age // 2)

    def interval_of(self, position: int) -> range:
        """The stream positions that share a head with this one. Its refit comes at their end."""
        quarter = (1 << position.bit_length()) // 8  # of the last power of two
        length = min(max(quarter, SHORTEST_INTERVAL), LONGEST_INTERVAL)
        lengths = [length] if self.generation is None else [length, self.generation]
        return range(
            max(position - position % n for n in lengths),
            min(position - position % n + n for n in lengths),
        )


@dataclass(frozen=True)
class Sums:
    """All that is kept of the features once they have been learned from."""

    seen: Tensor  # (): t
    features: Tensor  # (d,): Σ f
    squares: Tensor  # (d, d): Σ f fᵀ
    shares: Tensor  # (C,): Σ p, CLIP's own predictions
    counts: Tensor  # (C,): Σ q, the soft labels
    by_class: Tensor  # (C, d): Σ q f

    def parts(self) -> list[Tensor]:
        return [getattr(self, field.name) for field in fields(self)]


@dataclass(frozen=True)
class Head:
    """logits = inverse_temperature · z + directions · f + offsets."""

    directions: Tensor  # (C, d)
    offsets: Tensor  # (C,)
    inverse_temperature: Tensor  # ()
    trust: Tensor  # (): how far uneven predictions are put down to CLIP's bias, from 0 to 1


@dataclass(frozen=True)
class Gaussian:
    options: GaussianOptions
    classes: Classes
    slots: Slots  # each class's latest features, to recognise near-copies by; they do not vote
    pending: Tensor  # (LONGEST_INTERVAL, d): features since the last refit, by position; else 0
    head: Head
    sums: Sums
    recent: Sums | None  # with max_age, the current generation's part of the sums

    def step(self, feature: Tensor, update: bool) -> Tensor:
        """The logits of one unit feature. The caller refits at the end of each interval."""
        cosines = self.classes.cosines(feature)
        if update:
            self.count(self._admit(feature, cosines))
        return self.logits(feature, cosines)

    def count(self, verdict: Verdict) -> None:
        self.slots.count(verdict)

    def logits(self, features: Tensor, cosines: Tensor) -> Tensor:
        head = self.head
        learned = self.classes.twins.tie(product(features, head.directions)).add_(head.offsets)
        return learned.addcmul_(cosines, self.options.logit_scale * head.inverse_temperature)

    def refit(self, interval: range) -> None:
        """Learn from the interval that has just ended. Nothing here waits for the device."""
        first = interval.start % LONGEST_INTERVAL
        rows = self.pending[first : first + len(interval)]
        news = self._summarise(rows)
        rows.zero_()
        for sums in filter(None, (self.sums, self.recent)):
            for total, more in zip(sums.parts(), news.parts(), strict=True):
                total += more

        if self.recent is not None and interval.stop % (self.options.generation or 1) == 0:
            for total, recent in zip(self.sums.parts(), self.recent.parts(), strict=True):
                total.copy_(recent)
                recent.zero_()
        self._fit_head()

    def tie_head(self) -> None:
        self.classes.twins.tie(self.head.directions.T)
        self.classes.twins.tie(self.head.offsets)

    def _admit(self, feature: Tensor, cosines: Tensor) -> Verdict:
        if self.classes.rejects(cosines):
            return Verdict.REJECTED
        label, position = int(cosines.argmax()), int(self.slots.tally.sum())
        # The kernels replace the highest rank, which this makes the oldest entry.
        rank = self.slots.ranks.new_tensor([-position, 0])
        oldest = int(self.slots.positions[label].argmin())
        verdict, slot = self.slots.offer(feature, label, rank, lambda *_: oldest)
        if slot is not None:
            self.pending[position % LONGEST_INTERVAL] = feature
        return verdict

    def _summarise(self, rows: Tensor) -> Sums:
        """Label the rows that are not zero, and update the trust from how they fell."""
        admitted = rows.any(1, keepdim=True)
        logits = self.classes.cosines(rows).mul_(self.options.logit_scale)
        shares = logits.softmax(1).mul_(admitted).sum(0)
        self._update_trust(shares)

        correction = self._correction(self.sums.shares + shares)
        labels = logits.mul_(LABEL_SHARPNESS).add_(correction, alpha=LABEL_BALANCE).softmax(1)
        # Subnormal numbers would make the product many times slower on a CPU.
        labels = torch.threshold_(labels, 1e-20, 0).mul_(admitted)
        return Sums(
            seen=admitted.sum(),
            features=rows.sum(0),
            squares=product(rows.T, rows.T),
            shares=shares,
            counts=labels.sum(0),
            by_class=product(labels.T, rows.T),
        )

    def _update_trust(self, latest: Tensor) -> None:
        """If the classes that were common stay much more common, they really are."""
        earlier, trust = self.sums.shares, self.head.trust
        pairs = earlier.sum() * latest.sum()
        overlap = len(latest) * (earlier * latest).sum() / pairs  # 1 if either is even
        trust.copy_(torch.where(pairs > 0, (3 - 2 * overlap).clamp(0, 1), trust))

    def _correction(self, shares: Tensor) -> Tensor:
        """What to add to the logits to offset the classes that CLIP favours."""
        shares = shares + PRIOR_SHARE
        return (-self.options.balance * self.head.trust * (shares / shares.mean()).log()).float()

    def _fit_head(self) -> None:
        sums, text = self.sums, self.classes.text
        seen = sums.seen.clamp(min=1)
        mean = sums.features / seen
        # Each class has one imaginary image besides its own, placed by its text.
        deviations = (sums.by_class - sums.counts[:, None] * mean).float()
        counts = (sums.counts[:, None] + 1).float()
        means = (deviations + TEXT_PRIOR * (text - text.mean(0))) / counts

        between = product(deviations.T, (deviations / counts).T)
        precision = _shrunk_inverse((sums.squares - between) / seen - mean.outer(mean), seen)
        directions = product(means, precision)
        lengths = (directions * means).sum(1, keepdim=True).clamp(min=1e-6).sqrt()

        weight = self.options.alpha * sums.seen / (sums.seen + HALF_WEIGHT_IMAGES * len(text))
        head = self.head
        head.inverse_temperature.copy_(1 / (1 + TEMPERATURE_GROWTH * weight))
        head.directions.copy_(directions * (head.inverse_temperature * weight.float() / lengths))
        centre = product(mean.float(), head.directions)
        head.offsets.copy_(head.inverse_temperature * self._correction(sums.shares) - centre)
        self.tie_head()


def _shrunk_inverse(covariance: Tensor, seen: Tensor) -> Tensor:
    """The inverse in fp32, with more on the diagonal the fewer features it is estimated from."""
    dim = len(covariance)
    variance = covariance.diagonal().sum().clamp(min=LEAST_VARIANCE) / dim
    identity = torch.eye(dim, dtype=covariance.dtype, device=covariance.device)
    shrunk = covariance + SHRINKAGE * (1 + dim / seen) * variance * identity
    # The ridge is far above any rounding, and asking whether this failed would wait for a GPU.
    root = torch.linalg.cholesky_ex(shrunk).L
    whitening = torch.linalg.solve_triangular(root, identity, upper=False).float()
    return product(whitening.T, whitening.T)
