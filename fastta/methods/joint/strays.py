"""Images of no class. They match the text less well than the rest, and so do their neighbours."""

import torch
from torch import Tensor

from fastta.methods.joint.graph import Neighbours
from fastta.methods.joint.settings import JointSettings

REACH = 1 / 500  # a label reaches an image if it makes up this much of its neighbourhood


def around(similarity: Tensor, near: Neighbours, settings: JointSettings) -> Tensor:
    """Each image's similarity, averaged over its neighbourhood."""
    return near.smooth(similarity[:, None], settings.stray_steps)[:, 0]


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


def spread_verdicts(
    verdicts: Tensor,
    smoothed: Tensor,
    near: Neighbours,
    logit_scale: float,
    settings: JointSettings,
) -> tuple[Tensor, Tensor]:
    """The images that a user's labels condemn, and those that they vouch for.

    `verdicts` is 1 for an image labelled as no class, −1 for one given a class, and otherwise 0.
    One such label condemns the images around it that match the text poorly. It takes several to
    condemn those that match it well, or one blurred cat would turn away the other cats.
    """
    reach = near.smooth(verdicts[:, None], settings.stray_steps)[:, 0]
    is_poor = smoothed < smoothed.median() - settings.stray_gap / logit_scale
    theirs = verdicts[near.indices]
    votes = torch.where(theirs == 0, -1, settings.label_votes * theirs) * near.cosines.square()
    return (reach > REACH) & is_poor | (votes.sum(1) > 0), reach < -REACH
