"""RTA's evidence, opinions, fusion and loss, in the precision of the tensors given.

Where a class takes nearly all of the mass, each quantity is formed from the mass of the other
classes, and fused evidence is held as a logarithm. So nothing cancels and nothing overflows.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

# The kernels number the kinds and the fusions in this order.
EVIDENCE_KINDS = ("odds", "cosine", "logit")
FUSIONS = ("avg", "dst")

# x (ψ(x + 1) − ln x) = 1/2 + Σ_k _DIGAMMA_SERIES[k] / x^(2k + 1), to 1e-12 from x = 10.
_DIGAMMA_SERIES = (-1 / 12, 1 / 120, -1 / 252, 1 / 240, -1 / 132)
_LOG_SERIES_START = math.log(10)


def evidence_of(cosines: Tensor, kind: str, strength: float, logit_scale: float) -> Tensor:
    """The evidence for each class, from cosines of shape (..., C)."""
    if kind == "cosine":
        return F.softplus(cosines)
    if kind == "logit":
        return F.softplus(logit_scale * cosines)

    gaps, is_top = _below_top(cosines)
    gaps = logit_scale * gaps
    top_odds = -gaps.masked_fill(is_top, -math.inf).logsumexp(-1, keepdim=True)
    # Only a p above one half can round to 1. Classes that tie stay below, and so get equal bits.
    dominant = is_top & (top_odds > 0)
    minor = -torch.log1p(-gaps.softmax(-1).masked_fill(dominant, 0))
    return strength * cosines.shape[-1] * torch.where(dominant, F.softplus(top_odds), minor)


def opinions(
    cosines: Tensor, *, evidence: str = "odds", strength: float = 10.0, logit_scale: float = 100.0
) -> tuple[Tensor, Tensor]:
    """Belief (..., C) and uncertainty (...) of each row of cosines."""
    return _opinion_of(evidence_of(_nan_unless_finite(cosines), evidence, strength, logit_scale))


def fuse_opinions(evidence: Tensor, *, fusion: str = "avg") -> tuple[Tensor, Tensor]:
    """Belief (..., C) and uncertainty (...) of the views' evidence (..., V, C), fused."""
    if fusion == "avg":
        return _opinion_of(evidence.mean(-2))
    support = _dempster_support(evidence)
    highest = support.amax(-1, keepdim=True).detach()
    belief = (support - highest).exp() * -torch.expm1(-support)
    uncertainty = (-highest).exp()
    total = belief.sum(-1, keepdim=True) + uncertainty
    return belief / total, (uncertainty / total).squeeze(-1)


def ree_loss(
    cosines: Tensor,
    *,
    fusion: str = "avg",
    keep: float = 0.1,
    evidence: str = "odds",
    strength: float = 10.0,
    logit_scale: float = 100.0,
) -> Tensor:
    """The loss (...) of each image, from its views' cosines (..., V, C)."""
    cosines = _nan_unless_finite(cosines)
    _, uncertainty = _opinion_of(evidence_of(cosines.detach(), evidence, strength, logit_scale))
    kept = cosines.take_along_dim(lowest_views(uncertainty, keep).unsqueeze(-1), -2)
    kept_evidence = evidence_of(kept, evidence, strength, logit_scale)
    if fusion == "avg":
        return _expected_entropy(kept_evidence.mean(-2).log1p())
    support = _dempster_support(kept_evidence)
    others = cosines.shape[-1] - 1
    return _expected_entropy(support + torch.log1p(others * -torch.expm1(-support)))


def kept_count(views: int, keep: float) -> int:
    """How many of the views a share of `keep` is."""
    return max(1, math.floor(keep * views + 1e-9))


def lowest_views(uncertainty: Tensor, keep: float) -> Tensor:
    """Indices (..., kept) of the views of lowest uncertainty (..., V), the first among equals.

    A view whose uncertainty is NaN is always kept, so that the fault shows in the result.
    """
    order = uncertainty.nan_to_num(-math.inf).argsort(dim=-1, stable=True)
    return order[..., : kept_count(uncertainty.shape[-1], keep)]


def _nan_unless_finite(cosines: Tensor) -> Tensor:
    return cosines.masked_fill(cosines.isinf(), math.nan)


def _below_top(values: Tensor) -> tuple[Tensor, Tensor]:
    """Each value minus the highest of its row, and the mask of that one highest."""
    top, index = values.max(-1, keepdim=True)
    is_top = torch.arange(values.shape[-1], device=values.device) == index
    return (values - top).masked_fill(is_top, 0), is_top


def _opinion_of(evidence: Tensor) -> tuple[Tensor, Tensor]:
    total = evidence.sum(-1) + evidence.shape[-1]
    return evidence / total.unsqueeze(-1), evidence.shape[-1] / total


def _dempster_support(evidence: Tensor) -> Tensor:
    """ln(1 + ẽ/C), for the evidence ẽ that Dempster's rule gives the views together."""
    return torch.log1p(evidence / evidence.shape[-1]).sum(-2)


def _expected_entropy(log_alpha: Tensor) -> Tensor:
    """The mean entropy of a draw from Dirichlet(α), given ln α.

    With S = Σ α, q = α/S and φ(x) = x (ψ(x + 1) − ln x),
    Σ q (ψ(S + 1) − ψ(α + 1)) = H(q) + (φ(S) − Σ φ(α)) / S.
    """
    gaps, is_top = _below_top(log_alpha)
    weights = gaps.exp()
    rest = weights.masked_fill(is_top, 0).sum(-1)
    entropy = rest.log1p() - (weights * gaps).sum(-1) / (1 + rest)
    log_total = log_alpha.masked_fill(~is_top, 0).sum(-1) + rest.log1p()
    excess = _digamma_excess(log_total) - _digamma_excess(log_alpha).sum(-1)
    return entropy + excess * (-log_total).exp()


def _digamma_excess(log_x: Tensor) -> Tensor:
    """φ(x) = x (ψ(x + 1) − ln x), given ln x. It rises from 0.42 at x = 1 towards one half."""
    small = log_x.clamp(max=_LOG_SERIES_START)
    direct = small.exp() * (torch.digamma(small.exp() + 1) - small)
    inverse = (-log_x).exp()
    series = 0.5 + sum(term * inverse ** (2 * k + 1) for k, term in enumerate(_DIGAMMA_SERIES))
    return torch.where(log_x < _LOG_SERIES_START, direct, series)
