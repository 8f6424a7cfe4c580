"""The files that releases wrote. None of them may be made again."""

import pickle
from pathlib import Path

import pytest
import torch

import fastta
from fastta.core.tensors import unit
from fastta.methods.gaussian.settings import GaussianSettings
from fastta.state.records import read_record
from tests.methods.gaussian.cases import assert_close, in_batches

FILES = Path(__file__).parents[1] / "cache" / "files"
VERSION_1 = FILES / "v1-gaussian.safetensors"


class ReleasedPickle:
    """Pickles as the first release's cache did."""

    def __reduce__(self):
        return fastta.GaussianCache._restore, (read_record(VERSION_1), torch.device("cpu"), "auto")


def from_state_dict():
    saved = read_record(VERSION_1)
    cache = fastta.GaussianCache(saved.tensors["text"], **saved.settings["options"])
    cache.load_state_dict(saved.tensors)
    return cache


@pytest.mark.parametrize(
    "load",
    [
        lambda: fastta.load(VERSION_1),
        lambda: fastta.load(VERSION_1, backend="torch"),
        lambda: pickle.loads(pickle.dumps(ReleasedPickle())),
        from_state_dict,
    ],
    ids=["file", "torch", "pickle", "state_dict"],
)
def test_version_1_opens_whole_and_goes_on(load):
    """It was saved after 40 steps, so the release's own logits hold until the refit at 60."""
    cache, saved = load(), read_record(VERSION_1)
    state = cache.state_dict()
    assert saved.tensors.keys() - state.keys() == {"head.trust"}
    assert all(torch.equal(state[k], saved.tensors[k]) for k in saved.tensors.keys() & state.keys())
    assert saved.settings["options"].items() <= cache.options.items()

    expected = read_record(FILES / "v1-expected.safetensors").tensors
    assert_close(cache.step(expected["features"][:19]), expected["gaussian"][:19])

    # That refit ends a generation. It learns from the rows that were waiting, and from the new.
    waiting = cache.state_dict()["pending"].any(1)
    assert waiting[saved.tensors["pending"].any(1)].all()
    cache.step(torch.zeros_like(expected["features"][0]))
    assert cache.state_dict()["sums.seen"] == saved.tensors["young.seen"] + waiting.sum()
    assert cache.step(expected["features"][20:]).isfinite().all()


def test_version_2_opens_whole_and_goes_on():
    """It was saved after 40 steps, so its head holds until the refit at 64."""
    saved = read_record(FILES / "v2-gaussian.safetensors")
    cache = fastta.load(FILES / "v2-gaussian.safetensors")
    state = cache.state_dict()
    torch.testing.assert_close({k: state[k] for k in saved.tensors}, saved.tensors, rtol=0, atol=0)

    expected = read_record(FILES / "v2-gaussian-expected.safetensors").tensors
    logits = in_batches(cache, expected["features"], 40, expected["aux"])
    assert torch.equal(logits[:24].argmax(1), expected["logits"][:24].argmax(1))
    assert cache.state_dict()["sums.seen"] == 64
    assert cache.state_dict()["head.in_play"] == 1

    # The prior has been corrected since. Without it, the logits are the saved head's.
    cache.load_state_dict(saved.tensors | {"head.follow": torch.tensor(0.0)})
    features, aux = unit(expected["features"]), unit(expected["aux"])
    learned = torch.cat([features, aux], 1) @ state["head.directions"].T + state["head.offsets"]
    cooled = 100 * state["head.cooling"] * features @ state["text"].T
    assert_close(cache.step(features, aux=aux, update=False), cooled + learned)


def tensors_of(name):
    return read_record(FILES / f"{name}.safetensors").tensors


def load(name, make):
    """On the back end and the device that `make` stands for."""
    like = make(torch.eye(2))
    cache = fastta.load(FILES / f"{name}.safetensors", backend=like.backend, device=like.device)
    torch.testing.assert_close(
        cache.state_dict(), tensors_of(name), rtol=0, atol=0, check_device=False
    )
    return cache


def test_version_3_opens_whole_and_goes_on_as_release_0_2_did(make):
    """It is the cache of version 2, 30 steps on. The logits are those of the next 10."""
    rows, cache = tensors_of("v3-gaussian-expected"), load("v3-gaussian", make)
    logits = in_batches(cache, rows["features"], 10, rows["aux"])
    assert_close(logits, tensors_of("v3-gaussian-release")["logits"])


def test_version_3_gives_its_writers_logits_under_its_writers_settings(make, monkeypatch):
    earlier = GaussianSettings(least_weight=0.08, belief_slope=1.5, enough_share=2)
    monkeypatch.setattr(fastta.GaussianCache, "_SETTINGS", earlier)
    rows, cache = tensors_of("v3-gaussian-expected"), load("v3-gaussian", make)
    assert_close(in_batches(cache, rows["features"], 10, rows["aux"]), rows["logits"])


def test_the_examples_of_version_3_count_as_they_did(make):
    rows, cache = tensors_of("v3-gaussian-expected"), load("v3-gaussian-taught", make)
    features, aux = (rows[name].to(cache.device) for name in ("features", "aux"))
    logits = cache.step(features, aux=aux, update=False)
    assert_close(logits, tensors_of("v3-gaussian-release")["taught"])


def test_version_4_gives_its_writers_logits_under_its_writers_settings(make, monkeypatch):
    """It is the cache of version 3, taught the first 5 of those rows and calibrated on all 10."""
    earlier = GaussianSettings(least_gain_share=1)
    monkeypatch.setattr(fastta.GaussianCache, "_SETTINGS", earlier)
    rows, cache = tensors_of("v3-gaussian-expected"), load("v4-gaussian", make)
    logits = in_batches(cache, rows["features"], 10, rows["aux"])
    assert_close(logits, tensors_of("v4-gaussian-expected")["logits"])
