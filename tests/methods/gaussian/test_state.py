"""What GaussianCache learns from, keeps and forgets."""

import pytest
import torch

import fastta
from fastta.methods.gaussian.settings import GaussianSettings
from tests.methods.gaussian.cases import assert_close, in_batches, stream


def seen(cache):
    return int(cache.state_dict()["sums.seen"])


@pytest.mark.parametrize("options", [{}, {"max_age": 90, "duplicate_similarity": 0.9}])
@pytest.mark.parametrize("stop", [0, 31, 64, 77])
def test_a_resumed_run_has_the_same_bits(make, tmp_path, stop, options):
    text, features, _ = stream(200)
    cache, other = make(text, **options), make(text, **options)
    in_batches(cache, features[:stop], 200)
    cache.save(tmp_path / "state")
    loaded = fastta.load(tmp_path / "state", device=cache.device, backend=cache.backend)
    in_batches(other, features[:45], 200)
    other.load_state_dict(cache.state_dict())

    expected = in_batches(cache, features[stop:], 200)
    assert torch.equal(in_batches(loaded, features[stop:], 200), expected)
    assert torch.equal(in_batches(other, features[stop:], 200), expected)


def test_reset_starts_the_refits_again(make):
    text, features, _ = stream(110)
    cache = make(text)
    expected = in_batches(cache, features, 110)
    cache.reset()
    assert torch.equal(in_batches(cache, features, 110), expected)


def test_reading_gives_the_next_steps_logits_and_changes_nothing(make):
    text, features, labels = stream(96)
    features = features[labels.argsort()]
    cache = make(text)
    in_batches(cache, features[:64], 64)
    before = cache.state_dict()
    read = cache.step(features.to(cache.device), update=False)
    assert all(torch.equal(tensor, before[name]) for name, tensor in cache.state_dict().items())
    assert_close(read[64:65], in_batches(cache, features[64:65], 1))


@pytest.mark.parametrize("size", [1, 128])
def test_a_rejected_feature_teaches_no_more_than_an_unusable_one(make, size):
    text, features, _ = stream(128)
    similarity = (features @ text.T).amax(1)
    threshold = float(similarity.sort().values[39:41].mean())
    low = similarity < threshold
    cache = make(text, min_similarity=threshold)
    logits = in_batches(cache, features, size).cpu()
    blanked = in_batches(make(text), features.masked_fill(low[:, None], torch.nan), size).cpu()

    assert_close(logits[~low], blanked[~low])
    assert logits.isfinite().all()
    assert blanked[low].isnan().all()
    assert (cache.stats()["rejected"], seen(cache)) == (40, 88)


def test_an_interval_with_nothing_to_learn_leaves_zero_shot(make):
    text, features, _ = stream(100)
    assert_close(in_batches(make(text, min_similarity=1), features, 100), 100 * features @ text.T)


@pytest.mark.parametrize("size", [1, 128])
def test_near_copies_are_learned_once(make, size):
    text, features, _ = stream(32)
    cache = make(text, duplicate_similarity=0.99)
    in_batches(cache, features.repeat_interleave(4, 0), size)
    assert (cache.stats()["duplicates"], seen(cache)) == (96, 32)


@pytest.mark.parametrize("size", [1, 128])
def test_frames_of_one_scene_are_learned_once_with_no_option(make, size):
    text, features, _ = stream(32)
    noise = torch.randn(128, 24, generator=torch.Generator().manual_seed(0))
    cache = make(text)
    in_batches(cache, features.repeat_interleave(4, 0) + 0.01 * noise, size)
    assert (cache.stats()["duplicates"], seen(cache)) == (0, 32)


def test_the_entries_are_each_classs_latest(make):
    text, features, _ = stream(150)
    cache = make(text, capacity=2)
    in_batches(cache, features, 150)
    predicted = (features @ text.T).argmax(1)
    for label, positions in enumerate(cache.positions().tolist()):
        latest = (predicted == label).nonzero()[-2:, 0].tolist()
        assert sorted(position for position in positions if position >= 0) == latest


@pytest.mark.parametrize("max_age", [1, 7, 100])
def test_nothing_older_than_max_age_counts(make, max_age):
    text, features, _ = stream(130)
    cache = make(text, max_age=max_age)
    in_batches(cache, features, 130)
    assert 0 < seen(cache) <= max_age

    in_batches(cache, torch.zeros(max_age, text.shape[1]), 130)
    assert (seen(cache), sum(cache.stats()["entries"])) == (0, 0)
    assert_close(cache.step(features.to(cache.device), update=False), 100 * features @ text.T)


def test_reordering_the_classes_reorders_the_logits(make):
    text, features, _ = stream(200)
    order = [3, 0, 6, 1, 5, 2, 4]
    cache = make(text)
    in_batches(cache, features[:77], 200)
    cache.set_classes(text[order].to(cache.device), order)
    expected = in_batches(make(text), features, 200)[77:, order]
    assert_close(in_batches(cache, features[77:], 200), expected)


@pytest.mark.parametrize("window", [64, 1024])
def test_an_added_class_is_learned_and_not_pushed_forward(make, monkeypatch, window):
    monkeypatch.setattr(fastta.GaussianCache, "_SETTINGS", GaussianSettings(window=window))
    text, features, labels = stream(900)
    cache = make(text[:6])
    in_batches(cache, features[labels < 6][:512], 512)
    before = cache.state_dict()
    cache.set_classes(text[1:].to(cache.device), [1, 2, 3, 4, 5, None])
    after = cache.state_dict()
    assert torch.equal(after["sums.by_class"][:5], before["sums.by_class"][1:])
    assert float(after["sums.shares"][5]) == pytest.approx(float(before["sums.shares"][1:].mean()))

    later, truth = features[labels > 0][-300:], labels[labels > 0][-300:] - 1
    predicted = in_batches(cache, later, 300).argmax(1).cpu()
    zero_shot = (later @ text[1:].T).argmax(1)
    assert (predicted == truth)[128:].sum() > (zero_shot == truth)[128:].sum()
    assert (predicted == 5).sum() < 1.5 * (truth == 5).sum()


def test_refits_stay_in_place_after_an_interruption(make, monkeypatch):
    text, features, _ = stream(128)
    cache = make(text)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("fastta.methods.gaussian.mathematics.fit_head", interrupt)
        with pytest.raises(KeyboardInterrupt):
            in_batches(cache, features, 128)
    assert cache.stats()["steps"] == 32
    in_batches(cache, features[32:127], 128)
    assert seen(cache) == 96


def test_the_state_for_imagenet_is_under_64_mb():
    cache = fastta.GaussianCache(stream(1, 1000, 512)[0], max_age=10_000)
    assert sum(tensor.nbytes for tensor in cache.state_dict().values()) < 64e6


@pytest.mark.cuda
def test_a_cuda_graph_can_read_but_not_learn():
    text, features, _ = (tensor.cuda() for tensor in stream(100))
    cache = fastta.GaussianCache(text)
    out = cache.step(features[0], update=False)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        cache.step(features[0], update=False, out=out)
        with pytest.raises(RuntimeError, match="only with update=False"):
            cache.step(features[0])
    cache.step(features)
    graph.replay()
    assert torch.equal(out, cache.step(features[0], update=False))
