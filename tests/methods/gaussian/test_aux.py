"""GaussianCache with a second model's features."""

import pytest
import torch

import fastta
from fastta.evaluation.metrics import accuracy
from tests.methods.gaussian.cases import (
    assert_close,
    aux_of,
    changing_stream,
    in_batches,
    stream,
)
from tests.methods.gaussian.oracle import oracle


@pytest.mark.parametrize("size", [1, 5, 45])
def test_every_step_follows_the_formulas(make, size):
    text, features, labels = changing_stream(200)
    aux = aux_of(labels)
    logits = in_batches(make(text, aux_dim=10), features, size, aux)
    assert_close(logits, oracle(text, features, aux))


def test_aux_that_tells_the_classes_apart_helps():
    text, features, labels = stream(1000, 20)
    helped = fastta.GaussianCache(text, aux_dim=10).step(features, aux=aux_of(labels).numpy())
    assert accuracy(helped, labels) > accuracy(fastta.GaussianCache(text).step(features), labels)


@pytest.mark.parametrize("size", [1, 70])
def test_an_unusable_aux_row_is_an_unusable_feature(make, size):
    text, features, labels = stream(70)
    aux, blanked = aux_of(labels), features.clone()
    blanked[[3, 40]] = 0
    expected = in_batches(make(text, aux_dim=10), blanked, size, aux)
    aux[3], aux[40, 2] = 0, torch.inf
    cache = make(text, aux_dim=10)
    assert_close(in_batches(cache, features, size, aux), expected)
    assert cache.stats()["invalid"] == 2


def test_use_aux_off_ignores_it(make):
    text, features, labels = stream(70)
    logits = in_batches(make(text, aux_dim=10, use_aux=False), features, 70, aux_of(labels))
    assert torch.equal(logits, in_batches(make(text), features, 70))


@pytest.mark.parametrize(
    ("aux_dim", "shape", "message"),
    [
        (10, None, "made with aux_dim=10, so each step needs aux"),
        (None, (4, 10), "takes no aux: make it with aux_dim"),
        (10, (4, 9), r"aux must have shape \(10,\) or \(B, 10\), not \(4, 9\)"),
        (10, (3, 10), r"aux must have shape \(4, 10\), not \(3, 10\)"),
    ],
)
def test_aux_that_does_not_fit_is_refused(aux_dim, shape, message):
    text, features, _ = stream(4)
    cache = fastta.GaussianCache(text, aux_dim=aux_dim)
    with pytest.raises(ValueError, match=message):
        cache.step(features, aux=shape and torch.ones(shape))
    assert cache.stats()["steps"] == 0


def test_evaluate_gives_aux_only_to_a_cache_that_was_made_for_it():
    text, features, labels = stream(200, 20)
    data = {"image": features, "label": labels, "text": text, "aux": aux_of(labels)}
    made = []

    def without(text):
        made.append(fastta.GaussianCache(text))
        return made[-1]

    def offered(text, aux_dim=None):
        made.append(fastta.GaussianCache(text, aux_dim=aux_dim))
        return made[-1]

    fastta.evaluate(data, {"without": without, "offered": offered}, seeds=1)
    runs = [(cache.options["aux_dim"], cache.stats()["steps"]) for cache in made]
    assert {(None, 200), (10, 200)} <= set(runs)
