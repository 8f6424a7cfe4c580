"""Rejection, teaching, a changing class list, near-copies and expiry."""

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from fastta import RoseCache, RtaCache, TdaCache
from tests.synthetic import assert_same_state, clip_like


@pytest.mark.parametrize("size", [1, 90])
def test_rejected_features_get_logits_but_no_slot(make, text, features, size):
    cache = make()
    similarity = cache.similarity(features)
    assert_close(similarity, (features @ text.T).amax(1))
    cache.min_similarity = similarity.sort().values[29:31].mean()

    logits = torch.cat([cache.step(part) for part in features.split(size)])
    positions = cache.positions()
    assert logits.isfinite().all()
    assert cache.stats()["rejected"] == 30
    assert (similarity[positions[positions >= 0]] >= cache.min_similarity).all()


def test_calibration_keeps_the_share_asked_for(method):
    text, features, _ = clip_like(7, 37, 2000)
    cache = method(text)
    assert cache.calibrate(features[:200], keep=0.8) == cache.min_similarity
    kept = cache.similarity(features[200:]) >= cache.min_similarity
    assert kept.float().mean() == pytest.approx(0.8, abs=0.06)


def test_a_calibrated_threshold_follows_the_classes(method):
    text, features, _ = clip_like(7, 37, 200)
    cache, belongs = method(text), (features @ text.T).argmax(1) < 4
    first = cache.calibrate(features, keep=0.8)
    cache.set_classes(text[:4], range(4))
    expected = method(text[:4]).calibrate(features[belongs], keep=0.8)
    assert cache.min_similarity == pytest.approx(expected, abs=1e-6) != first

    with pytest.warns(UserWarning, match="calibrated for other classes, and is off"):
        cache.set_classes(-text, [None] * 7)
    assert cache.min_similarity is None
    cache.set_classes(text, [None] * 7)
    assert cache.min_similarity == pytest.approx(first, abs=1e-6)

    cache.min_similarity = 0.1
    cache.set_classes(text[:4], range(4))
    assert cache.min_similarity == 0.1


def test_a_feature_that_is_taught_again_counts_once_under_its_latest_label(make, features):
    corrected, direct = make(), make()
    corrected.teach(features[:4], [0, 1, 2, 3])
    corrected.teach(2 * features[[2, 3, 3]], [2, 5, 4])
    direct.teach(features[:4], [0, 1, 2, 4])
    assert_close(corrected.state_dict(), direct.state_dict(), rtol=0, atol=1e-6)
    assert_close(corrected.step(features), direct.step(features), rtol=0, atol=2e-4)


def test_past_the_limit_the_largest_class_loses_its_oldest_but_keeps_its_sum(
    make, features, monkeypatch
):
    monkeypatch.setattr("fastta.methods.cache.examples.MOST_EXAMPLES", 6)
    labels, together, singly = [1, 2] + [0] * 18, make(), make()
    together.teach(features[:20], labels)
    for feature, label in zip(features, labels, strict=False):
        singly.teach(feature, label)
    state = together.state_dict()
    assert_close(state["examples.features"], features[[0, 1, 16, 17, 18, 19]])
    assert_close(state["examples.sums"][0], features[2:20].sum(0))
    assert_close(singly.state_dict(), state)


BY_MEANS = pytest.mark.parametrize("method", [RoseCache, RoseCache.paper, RtaCache, TdaCache])


@BY_MEANS
def test_examples_add_fifty_times_the_cosine_to_their_mean_and_stay(make, features):
    taught, plain = make(), make()
    taught.teach(features[:7], range(7))
    taught.teach(3 * features[7:14], torch.arange(7))
    added = taught.step(features) - plain.step(features)
    expected = 50 * features @ normalize(features[:7] + features[7:14], dim=1).T
    assert_close(added - added[:, :1], expected - expected[:, :1], rtol=0, atol=2e-4)


@BY_MEANS
def test_teaching_some_classes_pulls_no_feature_towards_them(make, features):
    taught, plain = make(), make()
    taught.teach(features[:6], [0, 1, 2] * 2)
    with_examples, without = taught.step(features).argmax(1), plain.step(features).argmax(1)
    assert torch.equal(with_examples < 3, without < 3)
    assert not torch.equal(with_examples, without)


def test_reordering_the_classes_reorders_the_results(make, text, features):
    cache, same = make(), make()
    for each in (cache, same):
        each.teach(features[:2], [1, 5])
        each.step(features[:50])
    order = [3, 0, 6, 2, 5, 1, 4]
    cache.set_classes(text[order], order)
    assert_close(cache.step(features[50:]), same.step(features[50:])[:, order], rtol=0, atol=5e-4)


def test_adding_and_removing_classes_keeps_the_entries_of_the_rest(make, text, features):
    cache = make()
    cache.step(features[:50])
    before = cache.state_dict()
    cache.set_classes(torch.cat([features[:1], text[[5, 2, 0]]]), [None, 5, 2, 0])

    after = cache.state_dict()
    for name in ("slots.features", "slots.ranks", "slots.positions"):
        assert torch.equal(after[name][1:], before[name][[5, 2, 0]])
    assert cache.stats()["entries"][0] == 0
    assert cache.stats()["steps"] == 50
    assert cache.step(features[50:]).isfinite().all()
    cache.load_state_dict(cache.state_dict())


def test_a_failed_change_of_classes_loses_nothing(text, features):
    cache, untouched = RoseCache(text), RoseCache(text)
    cache.step(features)
    untouched.step(features)
    with pytest.raises(ValueError, match="at most 32,768 classes"):
        cache.set_classes(torch.ones(40_000, 37), [None] * 40_000)
    assert_same_state(cache, untouched)


@pytest.mark.parametrize("size", [1, 90])
def test_near_copies_take_one_slot(make, features, size):
    jitter = 1e-3 * torch.randn(5, 37, generator=torch.Generator().manual_seed(0))
    cache = make(duplicate_similarity=0.99)
    for part in (features[0] + jitter).repeat(2, 1).split(size):
        cache.step(part)
    assert sum(cache.stats()["entries"]) == 1
    assert cache.stats()["duplicates"] == 9


@pytest.mark.parametrize("kind", [RoseCache, RtaCache])
def test_a_near_copy_does_not_vote_on_its_original(kind, text, features, backend):
    cache = kind(text, duplicate_similarity=0.99, completion="none", capacity=50, backend=backend)
    cache.step(features[:30])
    confident = features[30] + text[0] - text.mean(0)
    assert_close(cache.step(confident), cache.step(confident), rtol=0, atol=1e-4)


@pytest.mark.parametrize("kind", [RoseCache, RoseCache.paper, RtaCache, TdaCache])
@pytest.mark.parametrize("size", [1, 90])
def test_entries_expire(kind, text, features, backend, size):
    cache = kind(text, max_age=10, capacity=20, backend=backend)
    for part in features.split(size):
        cache.step(part)
    positions = cache.positions()
    assert sorted(positions[positions >= 0].tolist()) == list(range(80, 90))

    cache.step(torch.zeros(10, 37))
    fresh = kind(text, capacity=20, backend=backend)
    assert_close(cache.step(features[0]), fresh.step(features[0]), rtol=0, atol=1e-4)


def test_rta_rejects_by_the_untuned_cosines(text, features, backend):
    cache = RtaCache(text, min_similarity=0.9, backend=backend)
    cache.step(features, cosines=features @ text.T + 1)
    assert cache.stats()["rejected"] == len(features)


@pytest.mark.parametrize("size", [1, 60])
def test_a_similarity_of_one_catches_every_exact_repeat(method, text, features, backend, size):
    cache = method(text, duplicate_similarity=1, capacity=30, backend=backend)
    for part in features[:15].repeat_interleave(2, 0).split(size):
        cache.step(part)
    assert cache.stats()["duplicates"] == 15
