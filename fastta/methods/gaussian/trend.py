"""Which classes have been coming lately: the Gaussian method's prior, updated at every step.

Three forecasts of the next image's class compete: all classes alike, a slow average of the past
predictions, and a fast one. Each is weighted by how well it has foretold the latest images. So the
prior is flat on a shuffled stream, and lets go of a class soon after it stops coming.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.methods.gaussian.settings import GaussianSettings

LOWEST_EXPONENT = -30  # keeps subnormal numbers out, which are slow on a CPU


@dataclass(frozen=True)
class Trend:
    """Shares are multiples of an even share, so their mean is 1."""

    slow: Tensor  # (C,)
    fast: Tensor  # (C,)
    weights: Tensor  # (2,): of those two; the rest is the even forecast's
    foresight: Tensor  # (): how many times better than the even forecast the mixture has been
    count: Tensor  # (): images observed, up to the longest memory
    anchor: Tensor  # (d,): the latest of them
    settings: GaussianSettings

    def forecast(self) -> Tensor:
        """(C,): each class's share of the next images."""
        mix = self._mix()
        return mix[0] + mix[1] * self.slow + mix[2] * self.fast

    def prior(self, in_play: Tensor) -> Tensor:
        """(C,): what to add to the logits. `in_play` is the head's."""
        # Among the classes that are present, a larger share is as likely to be the model's bias.
        # So the cap makes them equal, unless one class has nearly all of the stream.
        forecast = self.forecast()
        dominance = forecast.square().mean().square() / len(forecast)
        enough = dominance.clamp(min=self.settings.enough_share)
        return self._belief(in_play) * forecast.minimum(enough).log()

    def observe(self, logits: Tensor, in_play: Tensor) -> None:
        """Take in one image's logits, which have no prior in them."""
        settings = self.settings
        p = votes(logits, settings)
        mix, belief = self._mix(), self._belief(in_play)
        fits = mix[1:] * (torch.stack([self.slow, self.fast]) * p).sum(1)
        fit = mix[0] + fits.sum()
        shares = len(p) * p * (1 + belief * (self.forecast() - 1)) / (1 + belief * (fit - 1))

        count = self.count.add_(1).clamp_(max=settings.slow_memory)
        for average, memory in (self.slow, settings.slow_memory), (self.fast, settings.fast_memory):
            average.add_((shares - average) / (count + 1).clamp(max=memory))
            average.clamp_(min=settings.least_share)
        span = (count + settings.weight_head_start).clamp(max=settings.weight_memory)
        self.weights.add_((fits / fit - self.weights) / span)
        self.foresight.add_((fit - self.foresight) / span)

    def forget(self) -> None:
        for tensor in (self.slow, self.fast, self.foresight):
            tensor.fill_(1)
        for tensor in (self.weights, self.count, self.anchor):
            tensor.zero_()

    def _mix(self) -> Tensor:
        """(3,): the weights of the even, the slow and the fast forecast."""
        least = self.settings.least_weight
        learned = (1 - 2 * least) * self.weights + least / 2
        return torch.cat([(1 - learned.sum(0, keepdim=True)).clamp(min=least), learned])

    def _belief(self, in_play: Tensor) -> Tensor:
        """Ruling out the classes that no image resembles takes no foresight."""
        excess = self.foresight * in_play - self.settings.least_foresight
        return (self.settings.belief_slope * excess).clamp(0, 1)


def votes(logits: Tensor, settings: GaussianSettings) -> Tensor:
    """Probabilities so sharp that nearly all goes to the best class."""
    behind = settings.vote_sharpness * (logits - logits.amax(-1, keepdim=True))
    return behind.clamp_(min=LOWEST_EXPONENT).softmax(-1)
