"""The toy model and its pictures."""

import pytest
import torch

import fastta
from fastta.demo import CLASSES, MODEL, draw_pictures
from fastta.methods.factory import choose_method
from fastta.methods.registry import PRESETS

STREAM_METHODS = sorted(name for name in PRESETS if not choose_method(name).sees_whole_set)


@pytest.fixture(scope="session")
def pictures():
    return draw_pictures(24, seed=1, shifted=True)[0]


def toy(method="rose", classes=CLASSES, **options):
    return fastta.Classifier(classes, model=MODEL, method=method, **{"device": "cpu", **options})


def probabilities(classifier, images, **options):
    return torch.stack([p.probabilities for p in classifier.classify(images, **options)])


def assert_same_state(first, second):
    first, second = first._record(), second._record()
    torch.testing.assert_close(first.tensors, second.tensors, rtol=0, atol=0)
    assert first.settings == second.settings
