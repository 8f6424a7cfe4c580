"""Which classes have been coming lately: the Gaussian method's prior, updated at every step.

Three forecasts of the next image's class compete: all classes alike, a slow average of the past
predictions, and a fast one. Each is weighted by how well it has foretold the latest images. So the
prior is flat on a shuffled stream, and lets go of a class soon after it stops coming.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

# csrc/stages/trend.h is given these. A memory is a number of images.
CONSTANTS = {
    "slow_memory": (SLOW_MEMORY := 256.0),
    "fast_memory": (FAST_MEMORY := 8.0),
    "weight_memory": (WEIGHT_MEMORY := 16.0),
    "least_weight": (LEAST_WEIGHT := 0.04),  # so that a forecast can come back
    "least_foresight": (LEAST_FORESIGHT := 1.25),  # a model's bias alone gives about this
    "belief_slope": (BELIEF_SLOPE := 1.2),
    "enough_share": (ENOUGH_SHARE := 3.0),  # a class with this share is plainly present
    "least_share": (LEAST_SHARE := 1e-6),
    "sharpness": (SHARPNESS := 4.0),  # so that a runner-up does not pass for a class
}


@dataclass(frozen=True)
class Trend:
    """Shares are multiples of an even share, so their mean is 1."""

    slow: Tensor  # (C,)
    fast: Tensor  # (C,)
    weights: Tensor  # (2,): of those two; the rest is the even forecast's
    foresight: Tensor  # (): how many times better than the even forecast the mixture has been
    count: Tensor  # (): images observed, up to the longest memory
    anchor: Tensor  # (d,): the latest of them

    def forecast(self) -> Tensor:
        """(C,): each class's share of the next images."""
        mix = self._mix()
        return mix[0] + mix[1] * self.slow + mix[2] * self.fast

    def prior(self, in_play: Tensor) -> Tensor:
        """(C,): what to add to the logits. `in_play` is the head's."""
        # Among the classes that are present, a larger share is as likely to be the model's bias.
        # So the cap makes them equal, unless one class has nearly all of the stream.
        forecast = self.forecast()
        enough = (forecast.square().mean().square() / len(forecast)).clamp(min=ENOUGH_SHARE)
        return self._belief(in_play) * forecast.minimum(enough).log()

    def observe(self, logits: Tensor, in_play: Tensor) -> None:
        """Take in one image's logits, which have no prior in them."""
        p = sharpened(logits)
        mix, belief = self._mix(), self._belief(in_play)
        fits = mix[1:] * (torch.stack([self.slow, self.fast]) * p).sum(1)
        fit = mix[0] + fits.sum()
        shares = len(p) * p * (1 + belief * (self.forecast() - 1)) / (1 + belief * (fit - 1))

        count = self.count.add_(1).clamp_(max=SLOW_MEMORY)
        for average, memory in ((self.slow, SLOW_MEMORY), (self.fast, FAST_MEMORY)):
            average.add_((shares - average) / (count + 1).clamp(max=memory)).clamp_(min=LEAST_SHARE)
        span = (count + 4).clamp(max=WEIGHT_MEMORY)
        self.weights.add_((fits / fit - self.weights) / span)
        self.foresight.add_((fit - self.foresight) / span)

    def forget(self) -> None:
        for tensor in (self.slow, self.fast, self.foresight):
            tensor.fill_(1)
        for tensor in (self.weights, self.count, self.anchor):
            tensor.zero_()

    def _mix(self) -> Tensor:
        """(3,): the weights of the even, the slow and the fast forecast."""
        learned = (1 - 2 * LEAST_WEIGHT) * self.weights + LEAST_WEIGHT / 2
        return torch.cat([(1 - learned.sum(0, keepdim=True)).clamp(min=LEAST_WEIGHT), learned])

    def _belief(self, in_play: Tensor) -> Tensor:
        """Ruling out the classes that no image resembles takes no foresight."""
        return (BELIEF_SLOPE * (self.foresight * in_play - LEAST_FORESIGHT)).clamp(0, 1)


def sharpened(logits: Tensor) -> Tensor:
    """The floor keeps subnormal numbers out, which are slow on a CPU."""
    return (SHARPNESS * (logits - logits.amax(-1, keepdim=True))).clamp_(min=-30).softmax(-1)
