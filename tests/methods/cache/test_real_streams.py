"""Results on real CLIP features, against figures computed independently in float64."""

import json
import os

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastta import RoseCache, RtaCache, TdaCache

# α, β, and the accuracy of the TDA authors' own code.
TDA = {
    "dtd": (2, 3, 46.39),
    "flowers102": (1, 5, 68.62),
    "cars": (1, 7, 59.02),
    "pets25": (2, 7, 89.57),
}

WAYS = [
    pytest.param(("native", "cpu", 1), marks=pytest.mark.native, id="native-single"),
    pytest.param(("native", "cpu", 10**6), marks=pytest.mark.native, id="native-block"),
    pytest.param(("native", "cuda", 1), marks=pytest.mark.cuda, id="cuda-single"),
    pytest.param(("native", "cuda", 10**6), marks=pytest.mark.cuda, id="cuda-block"),
    pytest.param(("torch", "cpu", 10**6), id="torch"),
]


def run(shared, stream, way, make):
    backend, device, size = way
    if (stream == "imagenet" or (backend == "torch" and stream != "dtd")) and not os.environ.get(
        "FASTTA_SLOW_TESTS"
    ):
        pytest.skip("slow: set FASTTA_SLOW_TESTS=1")
    data = np.load(shared / "streams" / f"{stream}.npz")
    text, features = (torch.from_numpy(data[name]).to(device) for name in ("text", "image"))
    cache = make(text, backend=backend)
    logits = torch.cat([cache.step(part) for part in features.split(size)]).cpu()
    return logits, 100 * (logits.argmax(1).numpy() == data["label"]).mean()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("stream", [*TDA, "imagenet"])
@pytest.mark.parametrize("name", ["rose", "rose-paper", "rta-cache", "rta-cache-paper"])
def test_expected_results(shared, name, stream, way):
    streams = shared / "streams"
    noise = torch.from_numpy(np.load(streams / "noise.npy"))
    make = {
        "rose": lambda text, backend: RoseCache(text, noise=noise, backend=backend),
        "rose-paper": lambda text, backend: RoseCache.paper(text, noise=noise, backend=backend),
        "rta-cache": RtaCache,
        "rta-cache-paper": RtaCache.paper,
    }[name]
    logits, accuracy = run(shared, stream, way, make)

    expected = json.loads((streams / "expected.json").read_text())[stream][name]
    assert accuracy == pytest.approx(expected["accuracy"], abs=0.15)
    if stream == "dtd":
        wanted = torch.from_numpy(np.load(streams / "dtd-outputs.npz")[name])
        assert_close(logits, wanted, rtol=0, atol=1e-3)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("stream", TDA)
def test_tda_matches_its_authors_code(shared, stream, way):
    alpha, beta, expected = TDA[stream]

    def make(text, backend):
        return TdaCache(text, alpha=alpha, beta=beta, backend=backend)

    assert run(shared, stream, way, make)[1] == pytest.approx(expected, abs=0.15)
