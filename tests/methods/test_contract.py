"""One contract for every method."""

import pytest
import torch

import fastta
from fastta.methods.factory import choose_method
from fastta.methods.own import abilities_of
from fastta.methods.registry import PRESETS
from tests.methods.own import Running, Saveable


@pytest.mark.parametrize("method", [*PRESETS, Running, Saveable, "tests.methods.own:Running"])
def test_a_method_keeps_the_contract(method):
    assert fastta.check_method(method) is None


class LooksAhead(Running):
    def step(self, features):
        return self.logit_scale * (features - features.mean(0)) @ self.text.T


class LooksOneAhead(Running):
    def step(self, features):
        return self.logit_scale * (features + 0.1 * features.roll(-1, 0)) @ self.text.T


class LearnsAfterABatch(Running):
    def step(self, features):
        logits = self.logit_scale * (features - self.mean) @ self.text.T
        self.mean = features[-1]
        return logits


class IgnoresUpdate(Running):
    def step(self, features, update=True):
        return super().step(features)


class Random(Running):
    def step(self, features):
        return super().step(features) + torch.randn(len(features), 1) * self.text[:, 0]


class Infinite(Running):
    def step(self, features):
        return super().step(features) / 0


class KeepsItsMean(Running):
    def reset(self):
        pass


class SavesTooLittle(Saveable):
    def state_dict(self):
        return {"mean": 0 * self.mean}


class OrderedWholeSet(Running):
    sees_whole_set = True


@pytest.mark.parametrize(
    ("method", "fault"),
    [
        (LooksAhead, "looks at later rows"),
        (LooksOneAhead, "looks at later rows"),
        (LearnsAfterABatch, "other batches"),
        (IgnoresUpdate, "although update=False"),
        (Random, "when run again"),
        (Infinite, "NaN or infinite"),
        (KeepsItsMean, "after reset"),
        (SavesTooLittle, "state_dict"),
        (OrderedWholeSet, "depends on its order"),
    ],
)
def test_a_broken_rule_is_named(method, fault):
    with pytest.raises(AssertionError, match=fault):
        fastta.check_method(method)


def test_our_caches_are_methods():
    assert isinstance(fastta.RoseCache(torch.eye(3)), fastta.Method)
    assert not isinstance(object(), fastta.Method)


@pytest.mark.parametrize("name", [name for name, preset in PRESETS.items() if preset.contract])
def test_a_method_has_the_abilities_that_it_declares(name):
    spec = choose_method(name)
    assert abilities_of(spec.make(torch.eye(4), 100.0, length=10)) == spec.contract.can
