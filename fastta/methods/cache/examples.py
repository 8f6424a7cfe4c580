"""Teaching: the term that labelled examples add to the logits of any method."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fastta.core.tensors import product

EXAMPLE_SCALE = 50.0


def teach_bonus(logits: Tensor, features: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
    """What to add to `logits` (B, C), given each class's sum and count of unit examples.

    A taught class gets 50 × the cosine to its mean example. Any two images have a high cosine, so
    that alone would hand nearly every image to the taught classes. They are therefore lowered
    together until the best of them is where the best of them was: examples choose among the taught
    classes, and never move an image to them from an untaught class, or back.
    """
    untaught = counts == 0
    bonus = EXAMPLE_SCALE * product(features, normalize(sums, dim=-1))
    among_taught = logits.masked_fill(untaught, -torch.inf)
    rise = (among_taught + bonus).amax(-1, keepdim=True) - among_taught.amax(-1, keepdim=True)
    return (bonus - rise).masked_fill(untaught, 0)
