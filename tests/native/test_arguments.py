"""The extension checks its own arguments, whatever Python has checked before."""

import pytest
import torch

from fastta import RoseCache
from fastta.core import native

CPU = torch.device("cpu")


def without_memory(*shape):
    tensor = torch.ones(shape)
    tensor.untyped_storage().resize_(0)
    return tensor


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("weights", lambda: torch.ones(3, 1), "weights has the wrong shape"),
        ("weights", lambda: torch.ones(2, 3).T, "weights must be contiguous"),
        ("weights", lambda: torch.ones(3, 2).double(), "weights has the wrong dtype"),
        ("weights", lambda: without_memory(3, 2), "no memory|not allocated"),
        ("weights", lambda: [1.0], "weights must be a torch.Tensor"),
        ("weights", lambda: None, "weights is missing"),
        ("slots", lambda: torch.ones(3, 2), "slots has too few dimensions"),
        ("features", lambda: torch.ones(5), "features has the wrong shape"),
        ("features", lambda: torch.ones(4).int(), "features must be fp16"),
        ("features", lambda: torch.ones(4).expand(2**31, 4), "features is too large"),
        ("scores", lambda: torch.ones(2), "scores has the wrong shape"),
    ],
)
def test_a_wrong_tensor(name, make, message):
    arguments = {
        "slots": torch.ones(3, 2, 4),
        "weights": torch.ones(3, 2),
        "features": torch.ones(4),
        "scores": torch.ones(3),
        "beta": 1.0,
    }
    native.run("CacheScores", CPU, arguments)
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        native.run("CacheScores", CPU, arguments | {name: make()})


def test_a_step_checks_its_tensors_too():
    kernel = RoseCache(torch.eye(3))._kernel
    with pytest.raises(ValueError, match="out has the wrong shape"):
        kernel.step(torch.ones(2, 3), None, torch.ones(3), True, 1)
    with pytest.raises(ValueError, match="features has the wrong shape"):
        kernel.step(torch.ones(2), None, torch.ones(3), True, 1)
