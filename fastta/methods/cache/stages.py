"""The stages of a cache method on plain tensors: what the kernels behind `fastta.ops` compute."""

import torch
from torch import Tensor

from fastta.core.tensors import EqualClasses, product, unit
from fastta.methods.cache.scoring import votes
from fastta.methods.cache.slots import POLICIES, choose_slot, slot_dots
from fastta.methods.cache.stability import entropy, instability, perturb


def noise_stability(
    features: Tensor,
    text_features: Tensor,
    noise: Tensor,
    *,
    sigma: float = 0.01,
    logit_scale: float = 100.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each feature's label, entropy and instability; -1, NaN and NaN for an unusable one."""
    features, text = unit(features), unit(text_features)
    equal_classes = EqualClasses.find(text)
    noisy = perturb(features, noise if sigma > 0 else noise[:0], sigma)
    logits = logit_scale * equal_classes.tie(product(features, text))
    noisy_logits = logit_scale * equal_classes.tie(product(noisy, text))
    unusable = logits.isnan().any(-1)
    return (
        logits.argmax(-1).masked_fill(unusable, -1),
        entropy(logits),
        instability(logits, noisy_logits).masked_fill(unusable, torch.nan),
    )


def cache_scores(features: Tensor, slots: Tensor, weights: Tensor, *, beta: float = 5.0) -> Tensor:
    """Σ_j weights_cj · exp(−β (1 − f·slots_cj)) for each class; NaN for an unusable feature."""
    features = unit(features)
    scores = votes(slot_dots(features, slots), weights, beta)
    return scores.masked_fill(features.isnan().any(-1, keepdim=True), torch.nan)


def cache_replace(
    slots: Tensor,
    weights: Tensor,
    slot_ranks: Tensor,
    features: Tensor,
    labels: Tensor,
    ranks: Tensor,
    *,
    policy: str = "dual",
) -> Tensor:
    """Offer each feature in turn to its label's slots, in place; return the slots taken, or -1."""
    taken = []
    rows = torch.atleast_2d(unit(features), ranks)
    for label, feature, rank in zip(labels.reshape(-1).tolist(), *rows, strict=True):
        slot = None
        if 0 <= label < len(slots) and bool(feature.isfinite().all() & rank.isfinite().all()):
            slot = choose_slot(weights[label] != 0, slot_ranks[label], rank, POLICIES[policy])
        if slot is not None:
            slots[label, slot], weights[label, slot], slot_ranks[label, slot] = feature, 1, rank
        taken.append(-1 if slot is None else slot)
    return torch.tensor(taken, dtype=torch.int64, device=slots.device).reshape(labels.shape)
