"""The stages of a cache method: assess, score and admit. None waits for a CUDA device."""

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.checks import check_floats, check_rows, check_text, check_writable
from fastta.core.options import check_choice, check_integer, check_number
from fastta.core.tensors import product, unit
from fastta.methods.cache import stages as reference
from fastta.methods.cache.slots import MAX_CAPACITY, MAX_LOGIT_SCALE, POLICIES
from fastta.methods.rose.settings import MAX_NOISE


def noise_stability(
    features: Tensor,
    text_features: Tensor,
    noise: Tensor,
    *,
    sigma: float = 0.01,
    logit_scale: float = 100.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """The label, entropy and instability of features (d,) or (B, d), each of shape () or (B,).

    Instability is the mean change in the label's probability when each row of `noise` (n, d),
    times `sigma`, is added to the unit feature. An unusable feature gives -1, NaN and NaN, and an
    unusable row of text does so for every feature.
    """
    text = check_text("text_features", text_features)
    device, dim = text.device, text.shape[1]
    features = check_rows("features", features, dim, device)
    noise = torch.atleast_2d(check_rows("noise", noise, dim, device)).float().contiguous()
    check_integer("the number of noise rows", len(noise), 0, MAX_NOISE)
    sigma = check_number("sigma", sigma, 0, 10)
    logit_scale = check_number("logit_scale", logit_scale, 0.001, MAX_LOGIT_SCALE)
    text = (unit(text) if text.dtype == torch.float64 else text).float().contiguous()
    if native.choose_backend("auto", device) == "torch":
        units = unit(features).float()
        return reference.noise_stability(units, text, noise, sigma=sigma, logit_scale=logit_scale)

    shape = features.shape[:-1]
    labels = text.new_empty(shape, dtype=torch.int64)
    ranks = text.new_empty((2, *shape))
    inputs = {
        "features": features,
        "text": text,
        "noise": noise,
        "text_noise": product(noise, text),
    }
    outputs = {"labels": labels.view(-1), "ranks": ranks.view(2, shape.numel())}
    options = {"sigma": sigma, "logit_scale": logit_scale}
    native.run("NoiseStability", device, inputs | outputs | options)
    return labels, ranks[0], ranks[1]


def cache_scores(features: Tensor, slots: Tensor, weights: Tensor, *, beta: float = 5.0) -> Tensor:
    """Σ_j weights_cj · exp(−β (1 − f·slots_cj)): features (d,) → (C,), or (B, d) → (B, C).

    `slots` (C, K, d) holds unit features, and `weights` (C, K) is 0 for an empty slot.
    """
    slots = _check_slots(slots).float().contiguous()
    device = slots.device
    weights = check_floats("weights", weights, device).float().contiguous()
    _check_shape("weights", weights, slots.shape[:2])
    features = check_rows("features", features, slots.shape[2], device)
    beta = check_number("beta", beta, 0, 100)
    if native.choose_backend("auto", device) == "torch":
        return reference.cache_scores(unit(features).float(), slots, weights, beta=beta)

    scores = slots.new_empty((*features.shape[:-1], len(slots)))
    inputs = {"features": features, "slots": slots, "weights": weights, "beta": beta}
    native.run("CacheScores", device, inputs | {"scores": torch.atleast_2d(scores)})
    return scores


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
    """Offer features (d,) or (B, d), in order, to the slots of their labels () or (B,).

    `slots` (C, K, d), `weights` (C, K) and `slot_ranks` (C, K, 2) are fp32 and change in place; a
    new entry has weight 1. `ranks` holds two scores for each feature, lower being better, which
    `policy` ("dual", "entropy" or "uncertainty") compares when a class is full. Returns the slot
    that each feature took, or -1, as for an unusable feature or a label out of range.
    """
    classes, capacity, dim = _check_slots(slots).shape
    device = slots.device
    check_writable("slots", slots, (classes, capacity, dim), device)
    check_writable("weights", weights, (classes, capacity), device)
    check_writable("slot_ranks", slot_ranks, (classes, capacity, 2), device)
    features = check_rows("features", features, dim, device)
    ranks = check_floats("ranks", ranks, device).float().contiguous()
    _check_shape("ranks", ranks, (*features.shape[:-1], 2))
    labels = torch.as_tensor(labels, device=device)
    if labels.is_floating_point() or labels.is_complex():
        raise TypeError(f"labels must be class indices, not {labels.dtype}")
    _check_shape("labels", labels, features.shape[:-1])
    check_choice("policy", policy, list(POLICIES))
    if native.choose_backend("auto", device) == "torch":
        table = (slots, weights, slot_ranks)
        return reference.cache_replace(*table, features, labels, ranks, policy=policy)

    taken = torch.empty(labels.shape, dtype=torch.int64, device=device)
    arguments = {
        "slots": slots,
        "weights": weights,
        "slot_ranks": slot_ranks,
        "features": features,
        "labels": labels.long().resolve_neg().contiguous().view(-1),
        "ranks": ranks.view(-1, 2),
        "policy": policy,
        "taken": taken.view(-1),
    }
    native.run("CacheReplace", device, arguments)
    return taken


def _check_slots(slots: Tensor) -> Tensor:
    slots = check_floats("slots", slots)
    if slots.ndim != 3 or not slots.numel():
        raise ValueError(f"slots must have shape (classes, capacity, d), not {tuple(slots.shape)}")
    check_integer("the capacity of slots", slots.shape[1], 1, MAX_CAPACITY)
    return slots


def _check_shape(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} must have shape {tuple(shape)}, not {tuple(tensor.shape)}")
