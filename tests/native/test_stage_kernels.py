"""The public stages against the reference."""

import math
import random

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from fastta import ops, reference
from tests.native.conftest import SMALL
from tests.synthetic import clip_like

SEEDS = range(2 if SMALL else 8)


def case(seed):
    draw = random.Random(seed)
    classes = draw.choice([2, 5] if SMALL else [2, 9, 33, 300])
    count = draw.choice([4, 6] if SMALL else [4, 40, 300])
    text, features, labels = clip_like(classes, draw.choice([7, 16, 37, 130]), count, seed)
    features[1], features[2, 0] = 0, math.inf
    return draw, torch.Generator().manual_seed(seed), text, features, labels


@pytest.mark.parametrize("seed", SEEDS)
def test_noise_stability(seed, device):
    draw, generator, text, features, _ = case(seed)
    noise = torch.randn(draw.choice([0, 3, 10]), text.shape[1], generator=generator)
    options = {"sigma": draw.choice([0, 0.01, 0.3]), "logit_scale": draw.choice([30, 100])}
    tensors = (features, 3 * text, noise)
    labels, *ranks = ops.noise_stability(*(t.to(device) for t in tensors), **options)
    wanted, *wanted_ranks = reference.noise_stability(*(t.double() for t in tensors), **options)
    assert torch.equal(labels.cpu(), wanted)
    ranks = [rank.cpu().double() for rank in ranks]
    assert_close(ranks, wanted_ranks, rtol=2e-3, atol=1e-12, equal_nan=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_cache_scores(seed, device):
    draw, generator, text, features, _ = case(seed)
    shape = (len(text), draw.choice([1, 3, 9]))
    slots = normalize(torch.randn(*shape, text.shape[1], generator=generator), dim=-1)
    weights = torch.randn(shape, generator=generator).relu()
    slots[weights == 0] = math.nan  # an empty slot is never read
    tensors = (features, slots, weights)
    scores = ops.cache_scores(*(t.to(device) for t in tensors), beta=3)
    wanted = reference.cache_scores(*(t.double() for t in tensors), beta=3)
    assert_close(scores.cpu().double(), wanted, rtol=1e-5, atol=1e-7, equal_nan=True)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("policy", ["dual", "entropy", "uncertainty"])
def test_cache_replace(seed, policy, device):
    draw, generator, text, features, labels = case(seed)
    features, labels = features.repeat(3, 1), labels.repeat(3)
    labels[3], labels[4] = -1, 2**40
    ranks = torch.randint(4, (len(labels), 2), generator=generator).float()  # with exact ties
    ranks[5, 1] = math.nan
    shape = (len(text), draw.choice([1, 2]))
    wanted = [torch.zeros(*shape, *rest) for rest in ([text.shape[1]], [], [2])]
    table = [tensor.to(device, copy=True) for tensor in wanted]

    offers = (features, labels, ranks)
    taken = ops.cache_replace(*table, *(t.to(device) for t in offers), policy=policy)
    assert torch.equal(taken.cpu(), reference.cache_replace(*wanted, *offers, policy=policy))
    assert_close([tensor.cpu() for tensor in table], wanted)


def test_unusable_text_gives_no_label(device):
    text, features, _ = clip_like(3, 8, 2)
    text[1] = 0
    for stability, place in ((ops.noise_stability, device), (reference.noise_stability, "cpu")):
        labels, entropy, _ = stability(*(t.to(place) for t in (features, text, features)))
        assert labels.tolist() == [-1, -1]
        assert entropy.isnan().all()
