"""What only a real GPU can show: no waiting, streams, graphs and repeatable bits."""

import pytest
import torch
from torch.testing import assert_close

import fastta
from tests.synthetic import assert_same_state, clip_like

pytestmark = [pytest.mark.cuda, pytest.mark.native]


@pytest.fixture(params=[5, 100, 1000])  # classes, for one block, a cluster and the whole grid
def stream(request):
    text, features, _ = clip_like(request.param, 512, 3000)
    return text.cuda(), features.cuda()


def steps(cache, features):
    return torch.stack([cache.step(feature) for feature in features])


def test_one_stream_run_twice_gives_the_same_bits(method, stream):
    text, features = stream
    first, second = method(text, backend="native"), method(text, backend="native")
    assert torch.equal(steps(first, features), steps(second, features))
    assert torch.equal(first.step(features), second.step(features))
    assert_same_state(first, second)


def test_a_step_never_waits_for_the_device(method, stream):
    text, features = stream
    cache = method(text, backend="native")
    cache.teach(features[:2], [0, 1])
    torch.cuda.set_sync_debug_mode("error")
    try:
        logits = torch.cat([steps(cache, features[:5]), cache.step(features[5:300])])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.isfinite().all()


def test_side_streams_take_turns(method, stream):
    text, features = stream
    expected = steps(method(text), features[:60])
    cache, sides, results = method(text), [torch.cuda.Stream() for _ in range(3)], []
    torch.cuda.synchronize()
    for index, feature in enumerate(features[:60]):
        with torch.cuda.stream(sides[index % 3]):
            torch.cuda._sleep(1_000_000 * (index % 3 == 0))
            results.append(cache.step(feature.clone()))
    torch.cuda.synchronize()
    assert torch.equal(torch.stack(results), expected)


@pytest.mark.parametrize("kind", ["RoseCache", "RtaCache", "TdaCache", "paper"])
def test_a_captured_step_replays_also_after_a_reset(kind, stream):
    text, features = stream
    make = fastta.RoseCache.paper if kind == "paper" else getattr(fastta, kind)
    expected = steps(make(text), features[:200])
    cache, feature, graph = make(text), features[0].clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = cache.step(feature)

    for _ in range(2):
        cache.reset()
        for given, wanted in zip(features, expected, strict=False):
            feature.copy_(given)
            graph.replay()
            assert torch.equal(logits, wanted)


def test_state_moves_between_devices(method, text, features, tmp_path):
    expected = method(text).step(features)
    cache = method(text)
    first = cache.step(features[:30])
    second = cache.to("cuda").step(features[30:60].cuda()).cpu()
    cache.save(tmp_path / "state")
    third = fastta.load(tmp_path / "state").step(features[60:])
    assert_close(torch.cat([first, second, third]), expected, rtol=0, atol=5e-4)


def test_tf32_changes_nothing(method, text, features):
    expected = method(text.cuda()).step(features.cuda())
    torch.set_float32_matmul_precision("high")
    try:
        assert_close(method(text.cuda()).step(features.cuda()), expected, rtol=0, atol=5e-4)
    finally:
        torch.set_float32_matmul_precision("highest")
