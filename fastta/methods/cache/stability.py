"""Entropy and stability under noise: how ROSE and TDA judge a prediction.

Both come from the probability of the *other* classes, which keeps its digits where the winner's
rounds to 1.
"""

import torch
from torch import Tensor

from fastta.core.tensors import unit


def _against(logits: Tensor, label: Tensor) -> Tensor:
    """The logits less the label's own, with -inf in the label's place."""
    index = label[..., None].expand(*logits.shape[:-1], 1)
    return (logits - logits.gather(-1, index)).scatter(-1, index, -torch.inf)


def entropy(logits: Tensor) -> Tensor:
    """H(softmax(logits)) in nats."""
    gaps = _against(logits, logits.argmax(-1))
    odds = gaps.exp()
    others = odds.sum(-1)
    return others.log1p() - (odds * gaps.nan_to_num(neginf=0)).sum(-1) / (1 + others)


def instability(logits: Tensor, noisy_logits: Tensor) -> Tensor:
    """δ: the mean change of the winner's probability from logits (..., C) to (..., n, C)."""
    if noisy_logits.shape[-2] == 0:
        return logits.new_zeros(logits.shape[:-1])
    label = logits.argmax(-1)
    doubt = _against(logits, label).logsumexp(-1).sigmoid()
    noisy_doubt = _against(noisy_logits, label[..., None]).logsumexp(-1).sigmoid()
    return (noisy_doubt - doubt[..., None]).abs().mean(-1)


def perturb(features: Tensor, noise: Tensor, sigma: float) -> Tensor:
    """(..., n, d): unit(f + σ ε_i). Noise that cancels the feature leaves zero."""
    return unit(features[..., None, :] + sigma * noise).nan_to_num()
