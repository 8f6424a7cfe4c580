"""The files that releases wrote. None of them may be made again."""

import pickle
from pathlib import Path

import pytest
import torch

import fastta
from fastta.core.tensors import unit
from fastta.methods.gaussian import trend as gaussian_trend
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


def test_version_3_opens_whole_and_goes_on(tmp_path, monkeypatch):
    """It is the cache of version 2, 30 steps on. The expected logits are the next 10."""
    saved = read_record(FILES / "v3-gaussian.safetensors")
    for name, when_saved in {"LEAST_WEIGHT": 0.08, "BELIEF_SLOPE": 1.5, "ENOUGH_SHARE": 2}.items():
        monkeypatch.setattr(gaussian_trend, name, when_saved)
    cache = fastta.load(FILES / "v3-gaussian.safetensors", backend="torch")
    torch.testing.assert_close(cache.state_dict(), saved.tensors, rtol=0, atol=0)
    cache.save(tmp_path / "state")
    assert read_record(tmp_path / "state").version == saved.version == 3

    expected = read_record(FILES / "v3-gaussian-expected.safetensors").tensors
    assert_close(in_batches(cache, expected["features"], 10, expected["aux"]), expected["logits"])
