"""Choosing `min_similarity` from a few images that do belong to the classes."""

import math

from torch import Tensor

# A quantile with fewer values than this below it depends on the luck of one or two images.
STEADY_TAIL = 5
# The same image's similarity differs in the last digits between batch sizes and back ends.
ROUNDING = 1e-6


def threshold_from(similarities: Tensor, keep: float) -> float:
    """A threshold that about `keep` of future images pass, and at least `keep` of these.

    With many images it is their quantile. A handful say little about the tail, so there it is the
    lower prediction bound of a normal sample, which drops as the sample shrinks.
    """
    if not 0 < keep < 1:
        raise ValueError(f"keep must be above 0 and below 1, not {keep}")
    values = similarities.detach().cpu().double().flatten()
    values = values[values.isfinite()].sort().values
    count = len(values)
    if count < 2:
        raise ValueError(
            f"setting a threshold takes at least 2 usable images (20 is a good number), not {count}"
        )
    below = count - max(1, math.ceil(keep * count - 1e-9))
    threshold = float(values[below])
    if below < STEADY_TAIL:
        from scipy.special import stdtrit  # Student's quantile; scipy is slow to import

        margin = stdtrit(count - 1, keep) * math.sqrt(1 + 1 / count)
        threshold = min(threshold, float(values.mean() - margin * values.std()))
    return max(threshold - ROUNDING, -1.0)
