"""Choosing views by the entropy of their predictions, as TPT, TDA and ROSE do."""

import math

from torch import Tensor

from fastta.core.tensors import product, unit, wide_dtype
from fastta.methods.rta.evidence import lowest_views

_POOLED_SHARE = 0.1


def pool_views(features: Tensor, text: Tensor, logit_scale: float) -> Tensor:
    """(B, V, d) to (B, d): the unit mean of the tenth of the views that have the lowest entropy."""
    entropies = view_entropies(product(features, text), logit_scale)
    return mean_view(features, lowest_views(entropies, _POOLED_SHARE))


def mean_view(features: Tensor, kept: Tensor) -> Tensor:
    """The unit mean of those of the views (..., V, d) whose indices are `kept`."""
    return unit(features.take_along_dim(kept[..., None], -2).mean(-2))


def view_entropies(cosines: Tensor, logit_scale: float) -> Tensor:
    return _entropy(_log_probabilities(cosines, logit_scale))


def marginal_entropy(cosines: Tensor, keep: float, logit_scale: float) -> Tensor:
    """TPT's loss for cosines (V, C): the entropy of the most confident views' mean prediction."""
    kept = lowest_views(view_entropies(cosines.detach(), logit_scale), keep)
    log_p = _log_probabilities(cosines.index_select(0, kept), logit_scale)
    return _entropy(log_p.logsumexp(0) - math.log(len(kept)))


def _log_probabilities(cosines: Tensor, logit_scale: float) -> Tensor:
    # In fp32 the top probability of a confident view rounds to 1.
    return (logit_scale * cosines.to(wide_dtype(cosines.device))).log_softmax(-1)


def _entropy(log_p: Tensor) -> Tensor:
    return -(log_p.exp() * log_p).sum(-1)
