"""Whether a method's answer for an image depends on the images that come after it."""

from collections.abc import Callable, Iterable
from typing import Literal, get_args

import torch
from torch import Tensor

# From the least doubt about a method's figures to the most.
LookAhead = Literal["none", "declared", "unknown", "found"]

_TOLERANCE = 2e-3  # on probabilities


def find_look_ahead(run: Callable[[Tensor], Tensor], stream: Tensor) -> LookAhead:
    """Give the stream other endings, and see whether the answers before them change.

    `run` gives a new method's logits for some rows, which it takes in one step.
    The result is "unknown" if the answers change even on the same stream.
    """
    whole = run(stream)
    margin = _typical_margin(whole)

    def begins_alike(rows: Tensor, count: int) -> bool:
        ours, theirs = ((logits[:count] / margin).softmax(1) for logits in (whole, run(rows)))
        return torch.allclose(ours, theirs, rtol=0, atol=_TOLERANCE, equal_nan=True)

    length = len(stream)
    if not begins_alike(stream, length):
        return "unknown"
    for cut in sorted({1, 7, length // 2, length - 1} & set(range(1, length))):
        if not begins_alike(torch.cat([stream[:cut], -stream[cut:].roll(1, 1)]), cut):
            return "found"
    return "none"


def most_doubtful(findings: Iterable[LookAhead]) -> LookAhead:
    return max(findings, key=get_args(LookAhead).index)


def _typical_margin(logits: Tensor) -> float:
    """Between the two best classes. Small logits would hide any change below the tolerance."""
    best = logits.topk(min(2, logits.shape[1])).values
    margins = best[:, 0] - best[:, -1]
    margins = margins[margins.isfinite() & (margins > 0)]
    return float(margins.median()) if len(margins) else 1.0
