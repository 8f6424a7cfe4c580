"""Saving, loading and copying a cache."""

import copy
import math
import pickle
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import fastta
from fastta import RoseCache, TdaCache
from fastta.state.records import read_record
from tests.methods.cache.conftest import METHODS
from tests.synthetic import assert_same_state, clip_like

FILES = Path(__file__).parent / "files"


def through_a_file(cache, make, folder):
    cache.save(folder / "state")
    return fastta.load(folder / "state", backend=cache.backend)


def through_a_state_dict(cache, make, folder):
    other = make()
    other.load_state_dict(cache.state_dict())
    return other


@pytest.mark.parametrize(
    "duplicate",
    [
        through_a_file,
        through_a_state_dict,
        lambda cache, *_: pickle.loads(pickle.dumps(cache)),
        lambda cache, *_: copy.deepcopy(cache),
    ],
    ids=["file", "state_dict", "pickle", "deepcopy"],
)
def test_stopping_and_going_on_gives_the_same_bits(make, features, duplicate, tmp_path):
    def make_alike():
        return make(capacity=2, max_age=40, duplicate_similarity=0.9)

    cache = make_alike()
    cache.step(features[:45])
    cache.teach(features[:3], [0, 1, 1])
    cache.calibrate(features[:20], keep=0.7)
    resumed = duplicate(cache, make_alike, tmp_path)

    assert type(resumed) is type(cache)
    assert resumed.min_similarity == pytest.approx(cache.min_similarity)
    for part in (features[45], features[46:]):
        assert torch.equal(resumed.step(part), cache.step(part))
    assert_same_state(resumed, cache)
    assert cache.stats()["rejected"] > 0


@pytest.mark.native
@pytest.mark.parametrize(("first", "second"), [("native", "torch"), ("torch", "native")])
def test_state_moves_between_back_ends(method, text, features, first, second, tmp_path):
    cache = method(text, backend=first)
    cache.step(features[:45])
    cache.save(tmp_path / "state")
    moved = fastta.load(tmp_path / "state", backend=second)
    assert moved.backend == second
    assert_close(moved.step(features[45:]), cache.step(features[45:]), rtol=0, atol=2e-4)


def test_a_state_dict_is_a_copy(make, features):
    cache = make()
    state = cache.state_dict()
    cache.step(features)
    assert state["slots.positions"].max() == -1


def test_a_state_dict_brings_its_own_text_and_noise(text, features, backend):
    source = RoseCache(text, seed=1, eta=1, backend=backend)
    source.step(features[:9])
    target = RoseCache(text.flip(1), seed=2, eta=1, backend=backend)
    target.load_state_dict(source.state_dict())
    assert torch.equal(target.step(features), source.step(features))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("masks", lambda t: t.fill_(7), "masks holds .* outside -1 to 6"),
        ("masks", lambda t: t.fill_(-2), "masks holds .* outside -1 to 6"),
        ("masks", lambda t: t.float(), "masks must be torch.int32"),
        ("slots.positions", lambda t: t + 1000, "past the end of the stream"),
        ("slots.tally", lambda t: t - 1000, "slots.tally holds"),
        ("slots.features", lambda t: t * math.nan, "slots.features holds NaN"),
        ("slots.features", lambda t: t[:, :1], r"must have shape \(7, 3, 37\)"),
        ("slots.features", lambda t: t * 1e9, "outside -2 to 2"),
        ("text", lambda t: 0 * t, "text must hold rows of unit length"),
        ("text", lambda t: t.tolist(), "text must be a torch.Tensor"),
    ],
)
def test_an_impossible_state_is_refused(text, features, backend, name, spoil, message):
    cache, source = TdaCache(text, backend=backend), TdaCache(text)
    source.step(features)
    state = source.state_dict()
    with pytest.raises((ValueError, TypeError), match=message):
        cache.load_state_dict(state | {name: spoil(state[name])})
    assert_same_state(cache, TdaCache(text))


def test_another_methods_state_is_refused(text):
    with pytest.raises(ValueError, match=r"lacks noise, noise_dots: is it from another method\?"):
        RoseCache(text).load_state_dict(TdaCache(text).state_dict())
    with pytest.raises(ValueError, match=r"also holds graph\.gram"):
        RoseCache(text).load_state_dict(RoseCache.paper(text).state_dict())


def test_to_is_in_place(make):
    cache = make()
    assert cache.to("cpu") is cache
    assert cache.device == torch.device("cpu")


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"gaussian"}))
def test_files_of_format_version_1_open_whole(name, backend):
    """Each was saved after 40 steps; the expected logits are the next 40, from the same run.

    tests/methods/gaussian/test_files.py has GaussianCache's, which is migrated.
    """
    path = FILES / f"v1-{name}.safetensors"
    cache, saved = fastta.load(path, backend=backend), read_record(path)
    assert_close(cache.state_dict(), saved.tensors, rtol=0, atol=0)
    assert saved.settings["options"].items() <= cache.options.items()

    expected = read_record(FILES / "v1-expected.safetensors").tensors
    assert_close(cache.step(expected["features"]), expected[name], rtol=0, atol=2e-4)


@pytest.mark.native
def test_the_graph_does_not_drift_over_a_million_steps():
    text, features, _ = clip_like(5, 8, 10_007)
    # Expiry keeps entries coming and going for the whole stream.
    cache = RoseCache.paper(text, n_noise=2, max_age=20, backend="native")
    for _ in range(100):
        cache.step(features)
    assert cache.stats()["admissions"] > 500_000

    followed = cache.state_dict()
    cache.load_state_dict(followed | {"graph.gram": 0 * followed["graph.gram"]})
    for name in ("graph.sums", "graph.spread", "graph.gram"):
        rebuilt = cache.state_dict()[name]
        assert_close(followed[name], rebuilt, rtol=0, atol=1e-10 * rebuilt.abs().max().item())
