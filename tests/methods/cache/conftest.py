from functools import partial

import pytest

import fastta
from tests.synthetic import clip_like

METHODS = {
    "rose": fastta.RoseCache,
    "rose-paper": fastta.RoseCache.paper,
    "rta": fastta.RtaCache,
    "tda": fastta.TdaCache,
    "gaussian": fastta.GaussianCache,
}


@pytest.fixture(params=[pytest.param("native", marks=pytest.mark.native), "torch"])
def backend(request):
    return request.param


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.fixture
def make(method, backend, text):
    """Makes a cache of each method on each back end."""
    return partial(method, text, backend=backend)


@pytest.fixture
def text():
    return clip_like(7, 37, 90)[0]


@pytest.fixture
def features():
    return clip_like(7, 37, 90)[1]
