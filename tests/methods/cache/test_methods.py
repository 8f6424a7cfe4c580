"""Each method against a literal float64 oracle, with options under which every term shows."""

import math

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from fastta import RoseCache, RtaCache, TdaCache
from tests.methods.cache import oracle
from tests.synthetic import clip_like, without_near_ties


def assert_follows(logits, expected):
    assert_close(logits.double(), torch.stack(list(expected)), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"eta": 1, "capacity": 3},
        {"eta": 2, "sigma": 0.1, "capacity": 2, "update_first": True},
        {"eta": 1, "n_noise": 0, "capacity": 2},
        {"eta": 1, "sigma": 0, "capacity": 2},
        {"eta": 1, "completion": "none", "eviction": "entropy", "capacity": 1, "sigma": 0.1},
        {"graph_scale": 3, "alpha": 4, "beta": 2, "logit_scale": 50},
        {"completion": "graph", "update_first": True, "alpha": 3},
    ],
    ids=str,
)
@pytest.mark.parametrize("in_a_block", [False, True])
def test_rose(text, features, backend, options, in_a_block):
    cache = RoseCache(text, backend=backend, **options)
    features = without_near_ties(cache, features)
    logits = cache.step(features) if in_a_block else torch.stack(list(map(cache.step, features)))
    assert_follows(logits, oracle.rose(text, features, cache.state_dict()["noise"], cache.options))
    assert cache.stats()["replacements"] > 0


@pytest.mark.parametrize("update_first", [True, False])
def test_rose_graph_where_it_is_not_one_hot(backend, update_first):
    generator = torch.Generator().manual_seed(1)
    text, features = normalize(torch.randn(66, 48, generator=generator), dim=1).split([6, 60])
    options = {"capacity": 2, "logit_scale": 10, "sigma": 0.2, "update_first": update_first}
    cache = RoseCache.paper(text, backend=backend, **options)
    features = without_near_ties(cache, features)
    logits = cache.step(features)
    assert_follows(logits, oracle.rose(text, features, cache.state_dict()["noise"], cache.options))
    assert cache.state_dict()["graph.mixing"].amax(1).min() < 0.8
    assert cache.stats()["replacements"] > 0

    followed = cache.step(features, update=False)
    cache.set_classes(text.flip(0), range(5, -1, -1))  # which builds the graph afresh
    assert_close(cache.step(features, update=False).flip(1), followed, rtol=0, atol=1e-4)


def test_the_graph_bounds_the_weight_of_a_certain_entry(backend):
    cache = RoseCache.paper(torch.eye(2), backend=backend)
    cache.step(torch.tensor([1.0, 0]))
    assert cache.state_dict()["graph.sums"][0].tolist() == pytest.approx([1e6**0.25, 0])


@pytest.mark.parametrize("kind", [RoseCache, RtaCache, TdaCache])
def test_an_equal_does_not_replace(kind, text, features, backend):
    cache = kind(text, capacity=1, backend=backend)
    cache.step(features[:1].expand(3, -1))
    assert cache.stats()["admissions"] == 1


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"alpha": 2, "evidence": "cosine", "completion": "none", "anchor": False},
        {"evidence": "logit", "mix": 0.2, "graph_scale": 5, "capacity": 2},
        {"strength": 0.5, "mix": 0, "beta": 1},
        {"mix": 1},
        {"logit_scale": 30},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_tuned", [False, True])
def test_rta(text, features, backend, options, is_tuned):
    cache = RtaCache(text, backend=backend, **options)
    features = without_near_ties(cache, features)
    tuned = (features @ text.T).roll(1, 1) if is_tuned else None
    logits = cache.step(features, cosines=tuned)
    assert_follows(logits, oracle.rta(text, features, tuned, cache.options))
    assert cache.stats()["replacements"] > 0


@pytest.mark.parametrize(
    "options",
    [{}, {"negative_alpha": 2, "negative_capacity": 1}, {"alpha": 4, "beta": 2, "logit_scale": 40}],
    ids=str,
)
@pytest.mark.parametrize("in_a_block", [False, True])
def test_tda(text, features, backend, options, in_a_block):
    cache = TdaCache(text, backend=backend, **options)
    features = without_near_ties(cache, features)
    logits = cache.step(features) if in_a_block else torch.stack(list(map(cache.step, features)))
    assert_follows(logits, oracle.tda(text, features, cache.options))
    assert cache.state_dict()["negatives.tally"][2] > 0  # negatives were replaced


def test_presets_are_the_papers(text):
    rose, rta = RoseCache.paper(text, beta=2).options, RtaCache.paper(text).options
    assert [rose[n] for n in ("alpha", "completion", "update_first", "beta")] == [3, "graph", 1, 2]
    wanted = [2, "cosine", "none", False]
    assert [rta[name] for name in ("alpha", "evidence", "completion", "anchor")] == wanted


def test_confident_features_still_replace_each_other(backend):
    """With a logit gap of 40, p is 1 in fp32 and in fp64."""
    cache = RoseCache(torch.eye(3)[:2], capacity=1, sigma=1e-4, backend=backend)
    for gap in (0.4, 0.5, 0.45):
        cache.step(torch.tensor([gap, 0, math.sqrt(1 - gap**2)]))
    assert cache.positions().tolist() == [[1], [-1]]
    assert cache.state_dict()["slots.ranks"][0, 0, 0] == pytest.approx(51 * math.exp(-50), 1e-3, 0)


@pytest.mark.parametrize("in_a_block", [False, True])
def test_identical_classes_tie_and_the_first_wins(method, backend, in_a_block):
    text, features, _ = clip_like(19, 70, 31)
    text[18] = text[2]
    features = features + 8 * (text[2] - text.mean(0))
    cache = method(text, backend=backend)
    unadapted = cache.step(features if in_a_block else features[:3], update=False)
    assert torch.equal(unadapted[:, 2], unadapted[:, 18])
    cache.step(features[:1])
    assert cache.stats()["entries"][2] == 1


@pytest.mark.parametrize("size", [1, 30])
def test_an_identical_class_is_completed_when_its_twin_is_full(text, features, backend, size):
    cache = RoseCache(torch.cat([text, text[2:3]]), capacity=2, backend=backend)
    features = without_near_ties(RoseCache(text), features)
    logits = torch.cat([cache.step(part) for part in features.split(size)])
    noise = cache.state_dict()["noise"]
    assert_follows(logits, oracle.rose(cache.text, features, noise, cache.options))
    assert cache.stats()["entries"][2::5] == [2, 0]


def offered(eviction, order, capacity=2, **options):
    """The positions that stay, of features at these angles, all of class 0."""
    cache = RoseCache(torch.eye(4)[:2], capacity=capacity, eviction=eviction, **options)
    cache.step(torch.tensor([[0.1, 0, math.cos(angle), math.sin(angle)] for angle in order]))
    assert cache.backend == "torch"
    return cache.positions()[0].tolist()


def test_fifo_replaces_the_oldest():
    assert offered("fifo", [0, 1, 0.1, 0.2, 0.3]) == [4, 3]


def test_similarity_replaces_the_nearest():
    assert offered("similarity", [0, 1, 0.9, 0.8]) == [0, 3]


def test_lru_spares_the_slot_that_the_step_used():
    assert offered("lru", [0, 1, 0.1]) == [0, 2]
    assert offered("lru", [0, 1, 0.9]) == [2, 1]
    assert offered("lru", [0, 1, 2, 1.1, 0.9], capacity=3) == [3, 1, 4]


def test_random_eviction_always_replaces_and_follows_the_seed():
    runs = [offered("random", range(9), seed=seed) for seed in (0, 0, *range(1, 9))]
    assert runs[0] == runs[1]
    assert {run.index(8) for run in runs} == {0, 1}
    assert min(offered("random", range(40))) > 1


def test_gradient_refinement_descends_the_entropy_for_one_step_only(text, features):
    options = {"eta": 0.5, "alpha": 1, "completion": "none"}
    cache = RoseCache(text, refinement="gradient", **options)
    cache.step(features[:20])
    state, feature = cache.state_dict(), features[20]
    with torch.inference_mode():
        scores = cache.step(feature, update=False) - 100 * text @ feature

    # dH/dscore_c = −P_c (ln P_c + H), and each entry moves along f by that times β × its vote.
    dots = state["slots.features"] @ feature
    votes = (state["slots.positions"] >= 0) * torch.exp(5 * (dots - 1))
    p = votes.sum(1).softmax(0)
    slope = -p * (p.log() + oracle.entropy(p))
    assert_close(
        scores, (votes * torch.exp(-12.5 * slope[:, None] * votes)).sum(1), rtol=0, atol=2e-5
    )
    assert (scores - votes.sum(1)).abs().max() > 1e-3
    assert torch.equal(cache.state_dict()["slots.features"], state["slots.features"])
