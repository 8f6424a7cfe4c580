"""Seeded property tests: the fused steps and the blocks against the reference."""

import math
import random

import pytest
import torch
from torch.testing import assert_close

from fastta import RoseCache, RtaCache, TdaCache
from fastta.methods.cache import blocks
from tests.native.conftest import SMALL
from tests.synthetic import assert_same_state, clip_like, without_near_ties

COMMON = {
    "capacity": [1, 2, 3] if SMALL else [1, 2, 3, 5, 17],
    "beta": [0, 1, 5, 5],
    "max_age": [None, None, 1, 7],
    "duplicate_similarity": [None, 0.35],
}
NOISE = {"n_noise": [0, 1, 3, 10], "sigma": [0, 0.01, 0.1], "eta": [0.01, 1, 2]}
VARIANTS = {
    "rose": (RoseCache, NOISE | {"completion": ["text", "text", "none"]}),
    "rose-first": (RoseCache, NOISE | {"update_first": [True], "eviction": ["dual", "entropy"]}),
    # A low logit scale keeps A Aᵀ small, away from the near ties of a one-hot Ĝ.
    "graph": (RoseCache, NOISE | {"completion": ["graph"], "logit_scale": [20]}),
    "graph-first": (RoseCache.paper, NOISE | {"logit_scale": [20]}),
    "rta": (
        RtaCache,
        {
            "evidence": ["odds", "cosine", "logit"],
            "completion": ["text", "none"],
            "anchor": [True, False],
            "mix": [0.3, 0.7, 1],
        },
    ),
    "tda": (TdaCache, {"negative_capacity": [1, 2, 4], "negative_alpha": [1]}),
}


@pytest.mark.parametrize("seed", range(6 if SMALL else 12))
@pytest.mark.parametrize("variant", VARIANTS)
def test_native_follows_the_reference(variant, seed, device, monkeypatch):
    draw = random.Random(f"{variant} {seed}")
    kind, choices = VARIANTS[variant]
    options = {name: draw.choice(values) for name, values in (COMMON | choices).items()}
    classes = draw.choice([2, 5, 11] if SMALL else [2, 3, 7, 16, 37, 130])
    dim = draw.choice([12, 37] if SMALL else [5, 16, 37, 64, 131])
    text, features, _ = clip_like(classes, dim, 36 if SMALL else 120, seed)
    if draw.random() < 0.5:
        options["min_similarity"] = (features @ text.T).amax(1).quantile(0.2).item() + 1e-4

    expected = kind(text, backend="torch", **options)
    cache = kind(text.to(device), backend="native", **options)
    features = without_near_ties(expected, features)
    features[draw.randrange(len(features)), draw.randrange(dim)] = math.nan
    features[draw.randrange(len(features))] = 0
    monkeypatch.setitem(blocks.BLOCK_LENGTH, device.type, draw.choice([5, 256]))

    calls = [(3, True), (10, True), (1, True), (2, False), (9, False), (4, True), (999, True)]
    for size, update in calls:
        part, features = features[:size], features[size:] if update else features
        assert_close(
            cache.step(part.to(device), update=update).cpu(),
            expected.step(part, update=update),
            rtol=1e-4,
            atol=2e-4,
            equal_nan=True,
        )
        assert cache.stats() == expected.stats()
        assert torch.equal(cache.positions().cpu(), expected.positions())
    assert cache.stats()["admissions"] > 0


@pytest.mark.skipif(SMALL, reason="too large for the emulation or racecheck")
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_real_shape_on_several_threads(variant, device):
    kind, choices = VARIANTS[variant]
    options = {name: values[-1] for name, values in choices.items()} | {"capacity": 2}
    text, features, _ = clip_like(203, 512, 60)
    expected = kind(text, backend="torch", **options)
    features = without_near_ties(expected, features)
    wanted = expected.step(features)

    threads, results = torch.get_num_threads(), []
    for count in (1, 2):
        cache = kind(text.to(device), backend="native", **options)
        torch.set_num_threads(count)
        try:
            parts = features.to(device).tensor_split([7, 14])
            results.append(torch.cat([cache.step(part) for part in parts]).cpu())
        finally:
            torch.set_num_threads(threads)
        assert_close(results[-1], wanted, rtol=1e-4, atol=2e-4)
        assert_same_state(cache, expected, relative=1e-3)
    assert torch.equal(results[0][:14], results[1][:14])  # single steps ignore the thread count


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_strided_features_and_cosines_of_every_type(dtype, device):
    text, features, _ = clip_like(3, 12, 4)
    features, cosines = (x.to(dtype).T.contiguous().T for x in (features, features @ text.T))
    logits = RtaCache(text.to(device)).step(features.to(device), cosines=cosines.to(device))
    expected = RtaCache(text, backend="torch").step(features, cosines=cosines)
    assert_close(logits.cpu(), expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_absurd_state_stays_within_bounds(variant, device):
    """Values that pass the checks on loading, but that no stream gives."""
    kind, choices = VARIANTS[variant]
    text, features, _ = clip_like(3, 12, 12)
    cache = kind(text.to(device), **{name: values[-1] for name, values in choices.items()})
    cache.step(features.to(device))
    state = cache.state_dict()
    for name, tensor in state.items():
        if name.endswith("features"):
            tensor.copy_(tensor.sign() * 2)
        elif name.endswith(("ranks", "noise", "noise_dots", "mixing")):
            tensor.copy_(tensor.sign() * -1e29)
        elif name.endswith("tally"):
            tensor.fill_(2**55)
    cache.load_state_dict(state)
    cache.step(features[:2].to(device))
    cache.step(features.to(device))
    assert cache.stats()["steps"] == 6 * 2**55 + 14
