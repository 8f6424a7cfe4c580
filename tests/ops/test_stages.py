"""The stages as a user combines them."""

import pytest
import torch
from torch.testing import assert_close

from fastta import RoseCache, ops
from tests.synthetic import clip_like, without_near_ties


def empty_table(device="cpu"):
    return [torch.zeros(5, 2, *rest, device=device) for rest in ([24], [], [2])]


def test_the_stages_make_rose_without_its_refinement(device):
    text, features, _ = clip_like(5, 24, 60)
    cache = RoseCache(text, capacity=2, eta=0, completion="none", backend="torch")
    features = without_near_ties(cache, features)
    expected, noise = cache.step(features), cache.state_dict()["noise"].to(device)
    text, (slots, weights, ranks) = text.to(device), empty_table(device)

    for feature, wanted in zip(features.to(device), expected, strict=True):
        logits = 100 * text @ feature + 1.5 * ops.cache_scores(feature, slots, weights)
        label, *rank = ops.noise_stability(feature, text, noise)
        taken = ops.cache_replace(slots, weights, ranks, feature, label, torch.stack(rank))
        assert_close(logits.cpu(), wanted, rtol=0, atol=1e-4)
        assert taken.shape == ()
    assert_close(slots.cpu(), cache.state_dict()["slots.features"])


def test_an_empty_batch(device):
    text, features = clip_like(5, 24, 1)[0].to(device), torch.ones(0, 24, device=device)
    slots, weights, ranks = empty_table(device)
    labels, *rank = ops.noise_stability(features, text, text)
    taken = ops.cache_replace(slots, weights, ranks, features, labels, torch.stack(rank, -1))
    assert taken.shape == (0,)
    assert ops.cache_scores(features, slots, weights).shape == (0, 5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"slots": torch.zeros(5, 24)}, r"slots must have shape \(classes, capacity, d\)"),
        ({"slots": torch.zeros(5, 2, 24).half()}, "slots must be a contiguous fp32"),
        ({"weights": torch.zeros(5, 3)}, r"weights must have shape \(5, 2\)"),
        ({"features": torch.ones(3, 23)}, "features must have shape"),
        ({"labels": torch.zeros(3)}, "labels must be class indices"),
        ({"labels": torch.zeros(2).long()}, r"labels must have shape \(3,\)"),
        ({"ranks": torch.zeros(3)}, r"ranks must have shape \(3, 2\)"),
        ({"policy": "lru"}, "policy must be one of"),
    ],
)
def test_wrong_arguments_are_named(change, message):
    arguments = dict(zip(("slots", "weights", "slot_ranks"), empty_table(), strict=True))
    arguments |= {"features": torch.ones(3, 24), "labels": [0, 1, 2], "ranks": torch.ones(3, 2)}
    with pytest.raises((ValueError, TypeError), match=message):
        ops.cache_replace(**(arguments | change))
    assert not arguments["weights"].any()
