"""What `step` takes and gives, for every cache."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.synthetic import assert_same_state, clip_like


def test_a_batch_is_its_steps_in_order(make, features):
    batched, single = make(), make()
    logits = torch.cat([batched.step(part) for part in features.split([3, 50, 0, 37])])
    assert_close(logits, torch.stack([single.step(f) for f in features]), rtol=0, atol=2e-4)
    assert_same_state(batched, single, relative=1e-3)


def test_without_update_nothing_changes(make, features):
    cache, untouched = make(max_age=30), make(max_age=30)
    cache.step(features[:50])
    untouched.step(features[:50])
    together = cache.step(features[50:], update=False)
    alone = torch.stack([cache.step(f, update=False) for f in features[50:]])
    assert_close(together, alone, rtol=0, atol=2e-4)
    assert_same_state(cache, untouched)


@pytest.mark.parametrize("rows", [0, slice(0, 3), slice(0, 20)])
def test_out_is_filled_and_returned(make, features, rows):
    expected = make().step(features[rows])
    out = torch.full_like(expected, math.nan)
    assert make().step(features[rows], out=out) is out
    assert torch.equal(out, expected)


@pytest.mark.parametrize("rows", [0, slice(0, 20)])
def test_out_may_be_the_features(method, backend, rows):
    text, features, _ = clip_like(7, 7, 20)
    cache, other = method(text, backend=backend), method(text, backend=backend)
    for each in (cache, other):
        each.teach(features[:7], range(7))
    expected = other.step(features[rows])
    assert torch.equal(cache.step(features[rows], out=features[rows]), expected)


FORMS = {
    "fp16": lambda x: x.half(),
    "tiny fp16": lambda x: (x * 1e-4).half(),
    "bf16": lambda x: x.bfloat16(),
    "huge fp64": lambda x: x.double() * 1e300,
    "tiny fp64": lambda x: x.double() * 1e-310,
    "huge": lambda x: x * 3e38,
    "tiny": lambda x: x * 1e-40,
    "transposed": lambda x: x.T.contiguous().T,
    "every other": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "expanded": lambda x: x[:1].expand(2, -1),
    "requires grad": lambda x: x.clone().requires_grad_() * 2,
    "lazily negated": lambda x: torch.complex(x, -x).conj().imag,
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("count", [3, 12])
def test_any_form_of_feature_gives_the_result_of_its_values(make, features, form, count):
    given = FORMS[form](features[:count])
    values = given.detach().double()
    plain = (values / values.abs().amax(1, keepdim=True)).float().contiguous()
    logits = make().step(given)
    assert_close(logits, make().step(plain), rtol=0, atol=2e-4)
    assert not logits.requires_grad


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("size", [1, 60])
def test_an_unusable_feature_gives_nan_and_is_only_counted(make, features, dtype, size):
    features = features[:30].to(dtype)
    spoiled = torch.cat([features[:10], features[:3], features[10:]])
    spoiled[10], spoiled[11, 5], spoiled[12, -1] = 0, math.nan, -math.inf
    cache, clean = make(), make()
    logits = torch.cat([cache.step(part) for part in spoiled[:32].split(size)])

    assert logits[10:13].isnan().all()
    assert_close(
        torch.cat([logits[:10], logits[13:]]), clean.step(features[:29]), rtol=0, atol=2e-4
    )
    assert cache.stats() == clean.stats() | {"invalid": 3, "steps": 32}


def test_stats_add_up(make, features):
    cache = make(capacity=2)
    cache.step(features)
    stats = cache.stats()
    assert stats["steps"] == len(features)
    assert stats["entries"] == (cache.positions() >= 0).sum(1).tolist()
    assert stats["admissions"] - stats["replacements"] == sum(stats["entries"]) > 0
    held = cache.positions() >= 0
    assert_close(cache.state_dict()["slots.features"][held], features[cache.positions()[held]])


def test_reset_starts_again(make, features):
    cache = make()
    first = cache.step(features)
    cache.teach(features[:2], [0, 1])
    cache.reset()
    assert_same_state(cache, make())
    assert torch.equal(cache.step(features), first)


def test_autocast_and_reduced_precision_change_nothing(make, features):
    expected = make().step(features)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast("cpu", torch.bfloat16):
            assert_close(make().step(features), expected, rtol=0, atol=2e-4)
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


def test_the_default_dtype_changes_nothing(make, features):
    expected = make().step(features)
    torch.set_default_dtype(torch.float64)
    try:
        assert torch.equal(make().step(features), expected)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(("classes", "dim"), [(2, 1), (2, 3), (33, 2)])
def test_the_smallest_shapes(method, backend, classes, dim):
    values = torch.randn(classes + 40, dim, generator=torch.Generator().manual_seed(0))
    assert method(values[:classes], backend=backend).step(values[classes:]).isfinite().all()


def test_text_is_copied_and_scaled(method, backend, text, features):
    given = (text * torch.arange(1, 8)[:, None]).double().requires_grad_()
    cache = method(given, backend=backend)
    given.detach().zero_()
    assert_close(cache.text, text)
    assert cache.step(features).isfinite().all()
