"""Images of no class. They match the text less well than the rest, and so do their neighbours."""

from torch import Tensor

from fastta.methods.joint.graph import Neighbours
from fastta.methods.joint.settings import JointSettings


def around(similarity: Tensor, near: Neighbours, settings: JointSettings) -> Tensor:
    """Each image's similarity, averaged over its neighbourhood."""
    return near.smooth(similarity[:, None], settings.stray_steps)[:, 0]


def around_later(own: Tensor, smoothed: Tensor, near: Neighbours) -> Tensor:
    """The same for later images, from their own similarity and their neighbours' averages."""
    weights = near.cosines.square()
    return (own + (weights * smoothed[near.indices]).sum(1)) / (1 + weights.sum(1))


def automatic_threshold(smoothed: Tensor, logit_scale: float, settings: JointSettings) -> float:
    """Far below the bulk of the values, which is grown downwards from the highest two thirds."""
    values = smoothed.sort().values
    bulk = values[int(len(values) * settings.stray_share) :]
    deviations = settings.stray_deviations * (1 + settings.stray_few / len(values))
    for _ in range(10):
        gap = max(
            deviations * float(bulk.std(correction=0)),
            settings.stray_gap / logit_scale,
        )
        threshold = float(bulk.mean()) - gap
        bulk = values[values >= threshold]
    return max(threshold, -1.0)
