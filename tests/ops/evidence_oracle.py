"""RTA's loss and its gradient exactly as defined, with enough digits that cancellation is harmless.

It shares no code and no rearrangement with the implementations.
"""

import mpmath
import torch
from mpmath import exp, fprod, fsum, log, mpf, psi

# 1 - p keeps 30 of these where a class leads by 160 in its logit.
DIGITS = 100


def _evidence(row, kind, strength, scale):
    """One view's evidence, and the function that carries a gradient back to its cosines."""
    if kind != "odds":
        slope = scale if kind == "logit" else 1
        powers = [exp(slope * cosine) for cosine in row]
        return [log(1 + x) for x in powers], lambda outer: [
            g * slope * x / (1 + x) for g, x in zip(outer, powers, strict=True)
        ]

    powers = [exp(scale * cosine) for cosine in row]
    total, gain = fsum(powers), strength * len(row)
    p = [x / total for x in powers]

    def pull_back(outer):
        by_p = [g * gain / (1 - x) for g, x in zip(outer, p, strict=True)]
        mean = mpmath.fdot(by_p, p)
        return [scale * x * (g - mean) for g, x in zip(by_p, p, strict=True)]

    return [-gain * log(1 - x) for x in p], pull_back


def _dirichlet_entropy(alpha):
    """The expected entropy, and its derivative by each alpha."""
    total = fsum(alpha)
    digammas = [psi(0, a + 1) for a in alpha]
    mean = mpmath.fdot(alpha, digammas) / total
    common = psi(1, total + 1) + mean / total
    slopes = [
        common - (d + a * psi(1, a + 1)) / total for a, d in zip(alpha, digammas, strict=True)
    ]
    return psi(0, total + 1) - mean, slopes


@mpmath.workdps(DIGITS)
def loss_and_gradient(cosines, *, fusion="avg", evidence="odds", strength=10, logit_scale=100):
    """For cosines (V, C), all of whose views are kept."""
    views, classes = cosines.shape
    rows = [[mpf(cosine) for cosine in row] for row in cosines.tolist()]
    by_view = [_evidence(row, evidence, strength, logit_scale) for row in rows]
    by_class = list(zip(*(values for values, _ in by_view), strict=True))
    if fusion == "avg":
        fused = [fsum(column) / views for column in by_class]
    else:
        fused = [classes * (fprod(1 + e / classes for e in column) - 1) for column in by_class]
    loss, slopes = _dirichlet_entropy([e + 1 for e in fused])

    gradient = []
    for values, pull_back in by_view:
        outer = [
            slope / views if fusion == "avg" else slope * (classes + joint) / (classes + e)
            for slope, joint, e in zip(slopes, fused, values, strict=True)
        ]
        gradient.append([float(g) for g in pull_back(outer)])
    return float(loss), torch.tensor(gradient, dtype=torch.float64)


@mpmath.workdps(DIGITS)
def evidence_of(cosines, *, evidence="odds", strength=10, logit_scale=100):
    """For cosines (V, C)."""
    rows = [[mpf(cosine) for cosine in row] for row in cosines.tolist()]
    by_view = [_evidence(row, evidence, strength, logit_scale)[0] for row in rows]
    return torch.tensor([[float(e) for e in values] for values in by_view], dtype=torch.float64)
