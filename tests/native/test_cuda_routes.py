"""On CUDA a step gives the same bits on every route, and wherever its scratch lies."""

import math
import os

import pytest
import torch

from fastta import GaussianCache, RoseCache, RtaCache, TdaCache
from fastta.core import native
from tests.native.conftest import EMULATED, SMALL
from tests.synthetic import assert_same_state, clip_like

CACHES = {
    "rose": RoseCache,
    "rose-first": lambda text, **options: RoseCache(text, update_first=True, **options),
    "graph": lambda text, **options: RoseCache(text, completion="graph", **options),
    "graph-first": RoseCache.paper,
    "rta": RtaCache,
    "rta-incomplete": lambda text, **options: RtaCache(text, completion="none", **options),
    "tda": TdaCache,
    "gaussian": GaussianCache,
}


@pytest.fixture(params=["cpu" if EMULATED else pytest.param("cuda", marks=pytest.mark.cuda)])
def card(request):
    return torch.device(request.param)


def emulated_card():
    """Its blocks, warps, lanes, bytes of shared memory, and blocks in a cluster."""
    return [int(number) for number in os.environ["FASTTA_EMULATED_GPU"].split()]


def has_clusters():
    return emulated_card()[4] > 0 if EMULATED else torch.cuda.get_device_capability() >= (9, 0)


def has_shared_memory():
    return not EMULATED or emulated_card()[3] > 0


def stepped(method, card, classes):
    text, features, _ = clip_like(classes, 12 if EMULATED else 70 if SMALL else 600, 12)
    features[4] = math.nan
    cache = CACHES[method](text.to(card), backend="native", capacity=1, max_age=7)
    logits = [cache.step(part) for part in features.to(card).split([1, 7, 4])]
    logits.append(cache.step(features[:2].to(card), update=False))
    return cache, torch.cat(logits)


@pytest.mark.parametrize("classes", [3, 11])  # fewer and more than a cluster has blocks
@pytest.mark.parametrize("method", CACHES)
@pytest.mark.parametrize("route", ["block", "cluster"])
def test_a_route_gives_the_bits_of_the_whole_grid(route, method, classes, card):
    if route == "cluster" and not has_clusters():
        pytest.skip("this card has no clusters")
    with native.forced_route("grid"):
        expected, wanted = stepped(method, card, classes)
    with native.forced_route(route):
        cache, logits = stepped(method, card, classes)

    assert (cache._kernel.plan.route.name, expected._kernel.plan.route.name) == (route, "grid")
    torch.testing.assert_close(logits, wanted, rtol=0, atol=0, equal_nan=True)
    assert_same_state(cache, expected)


@pytest.mark.parametrize("method", CACHES)
@pytest.mark.parametrize("route", ["block", "cluster", "grid"])
def test_scratch_in_global_memory_changes_nothing(route, method, card):
    if not has_shared_memory():
        pytest.skip("on this card all scratch is in global memory")
    with native.forced_route(route):
        expected, wanted = stepped(method, card, 11)
    with native.forced_route(route, shared_memory=False):
        cache, logits = stepped(method, card, 11)

    assert expected._kernel.plan.local_is_shared
    assert not cache._kernel.plan.local_is_shared
    # The two are compiled apart, so they may fuse different multiplications and additions.
    torch.testing.assert_close(logits, wanted, rtol=1e-5, atol=1e-4, equal_nan=True)
    assert cache.stats() == expected.stats()


def test_a_card_without_clusters_takes_another_route(card):
    with native.forced_route("cluster"):
        cache, logits = stepped("rose", card, 11)
    assert (cache._kernel.plan.route == native.extension().Route.cluster) == has_clusters()
    assert logits[-1].isfinite().all()
