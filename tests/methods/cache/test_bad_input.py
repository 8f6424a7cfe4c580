"""Mistakes get an error that names them, and leave the state as it was."""

import math

import pytest
import torch

from fastta import RoseCache, RtaCache, TdaCache
from tests.synthetic import assert_same_state

MISTAKES = {
    r"features must have shape \(37,\) or \(B, 37\), not \(36,\)": lambda c, x: c.step(x[0, 1:]),
    r"features must have shape .* not \(1, 90, 37\)": lambda c, x: c.step(x[None]),
    r"features must have shape .* not \(\)": lambda c, x: c.step(x[0, 0]),
    "features must be on device cpu, not meta": lambda c, x: c.step(x.to("meta")),
    "features must be .* an array of floats, not list": lambda c, x: c.step(x.tolist()),
    "features must be fp16, .* not torch.int64": lambda c, x: c.step(x.long()),
    "features must be a dense tensor": lambda c, x: c.step(x.to_sparse()),
    "update must be True or False": lambda c, x: c.step(x, update="no"),
    r"out must have shape \(90, 7\)": lambda c, x: c.step(x, out=torch.empty(7)),
    "out must be a contiguous fp32": lambda c, x: c.step(x, out=torch.empty(7, 90).T),
    "out is written in place": lambda c, x: c.step(x[0], out=torch.ones(7, requires_grad=True)),
    "out was made in inference": lambda c, x: c.step(
        x[0], out=torch.inference_mode()(torch.ones)(7)
    ),
    "a label must be between 0 and 6, not 7": lambda c, x: c.teach(x[:2], [0, 7]),
    "a label must be a whole number": lambda c, x: c.teach(x[:1], ["cat"]),
    "labels must have one entry for each of 2": lambda c, x: c.teach(x[:2], [0]),
    "row 1 of features is all zeros": lambda c, x: c.teach(torch.stack([x[0], 0 * x[0]]), [0, 1]),
    "more than once": lambda c, x: c.set_classes(x[:2], [1, 1]),
    "previous must be between 0 and 6, not -1": lambda c, x: c.set_classes(x[:2], [0, -1]),
    "previous must have one entry for each of 3": lambda c, x: c.set_classes(x[:3], [0, 1]),
    "text_features must have shape": lambda c, x: c.set_classes(x[:2, 1:], [0, 1]),
    "min_similarity must be between": lambda c, x: setattr(c, "min_similarity", 25),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_call(make, features, message):
    cache, untouched = make(), make()
    cache.step(features[:5])
    untouched.step(features[:5])
    with pytest.raises((ValueError, TypeError), match=message):
        MISTAKES[message](cache, features)
    assert_same_state(cache, untouched)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"capacity": 0}, "capacity must be between 1 and 1024"),
        ({"capacity": 2.5}, "capacity must be a whole number"),
        ({"capacity": True}, "capacity must be a whole number"),
        ({"n_noise": 10**9}, "n_noise must be between 0 and 256"),
        ({"beta": math.nan}, "beta must be between"),
        ({"beta": 20, "eta": 1}, "beta × eta must be at most 10"),
        ({"alpha": None}, "alpha must be a number"),
        ({"graph_scale": 41}, "graph_scale must be between 0 and 40"),
        ({"completion": "txt"}, "completion must be one of 'text', 'graph', 'none'"),
        ({"update_first": "false"}, "update_first must be True or False"),
        ({"max_age": 0}, "max_age must be between"),
        ({"backend": "cuda"}, "backend must be one of"),
        ({"aplha": 1}, "RoseCache has no option 'aplha'; it has alpha, beta"),
        ({"noise": torch.ones(3, 5)}, r"noise must have shape \(3, 37\)"),
        ({"noise": torch.ones(3, 37), "n_noise": 4}, r"noise must have shape \(4, 37\)"),
        ({"noise": torch.full((3, 37), math.inf)}, "noise must be finite"),
    ],
)
def test_a_wrong_option(text, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RoseCache(text, **options)


def test_a_models_logit_scale_may_be_a_tensor(text):
    scale = torch.tensor(4.0, requires_grad=True).exp()
    assert RoseCache(text, logit_scale=scale).options["logit_scale"] == scale.item()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (torch.ones(5), r"must have shape \(classes, d\)"),
        (torch.ones(1, 5), "must hold 2 to 1,000,000 classes, not 1"),
        (torch.ones(1, 1).expand(10**9, 512), "must hold 2 to 1,000,000 classes"),
        (torch.ones(2, 0), "must have 1 to 16,384 dimensions"),
        (torch.ones(1, 1).expand(2, 10**9), "must have 1 to 16,384 dimensions"),
        (torch.tensor([[1.0, 0], [0, 0]]), "row 1 of text_features is all zeros"),
        (torch.tensor([[math.nan, 1], [0, 1]]), "row 0 of text_features"),
    ],
)
def test_wrong_text(method, given, message):
    with pytest.raises(ValueError, match=message):
        method(given)


def test_sizes_past_the_limits_are_refused_before_any_allocation():
    many = torch.ones(40_000, 2)
    with pytest.raises(ValueError, match="at most 32,768 classes, not 40,000: use completion='no"):
        RoseCache(many)
    with pytest.raises(ValueError, match="classes × capacity must be at most"):
        TdaCache(many, capacity=1024)
    with pytest.raises(ValueError, match="GiB of state; the limit is 32 GiB"):
        TdaCache(torch.ones(1000, 16_384), capacity=1024)


def test_rta_checks_its_cosines(text, features, backend):
    cache = RtaCache(text, backend=backend)
    with pytest.raises(ValueError, match=r"cosines must have shape \(90, 7\), not \(7,\)"):
        cache.step(features, cosines=torch.ones(7))
    cosines = (features[:2] @ text.T).half()
    cosines[0, 3] = math.nan
    assert cache.step(features[:2], cosines=cosines).isnan().sum(1).tolist() == [7, 0]
    assert cache.stats()["invalid"] == 1
