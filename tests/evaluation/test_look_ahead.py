"""`eval` marks the methods whose answers depend on later images."""

import csv
import json
import random

import pytest
import torch

import fastta
from tests.methods.own import Running
from tests.methods.test_contract import LooksAhead, LooksOneAhead, Random


class Declares(LooksAhead):
    sees_whole_set = True


class LooksAheadWithSmallLogits(LooksOneAhead):
    def step(self, features):
        return super().step(features) / 1e6


class LooksAheadInAux(Running):
    def step(self, features, aux):
        return super().step(features) + 10 * aux.mean(0)[:6]


class Unseeded(Running):
    def step(self, features):
        return super().step(features) + 10 * random.random() * torch.arange(6)


class FailsOnItsSecondRun(Running):
    def __init__(self, text, runs):
        super().__init__(text)
        runs.pop()


class MasksClasses(Running):
    def step(self, features):
        logits = super().step(features)
        return logits.masked_fill(logits < logits.amax(1, keepdim=True), -torch.inf)


def finding(arrays, method, **arguments):
    (row,) = fastta.evaluate(arrays, method, seeds=1, **arguments).rows
    return row["look_ahead"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [Running, Random, MasksClasses, fastta.RoseCache, "rose"])
def test_a_method_that_answers_from_the_past_is_not_marked(arrays, method):
    assert finding(arrays, method) == "none"
    assert finding(arrays, method, streams="first:1") == "none"


@pytest.mark.parametrize(
    "method", [LooksAhead, LooksOneAhead, LooksAheadWithSmallLogits, LooksAheadInAux]
)
def test_looking_ahead_is_found(arrays, method):
    with pytest.warns(UserWarning, match=f"{method.__name__} looks ahead"):
        assert finding(arrays | {"aux": arrays["image"]}, method) == "found"


@pytest.mark.parametrize("method", [Declares, "joint", "transclip", "adapt-transductive"])
def test_seeing_the_whole_set_is_declared(arrays, method):
    assert finding(arrays, method) == "declared"


def test_a_method_that_cannot_be_checked_keeps_its_figures(arrays):
    with pytest.warns(UserWarning, match="other logits when run again"):
        assert finding(arrays, Unseeded) == "unknown"
    runs = ["one"]
    with pytest.warns(UserWarning, match="failed in the check.*IndexError"):
        assert finding(arrays, lambda text: FailsOnItsSecondRun(text, runs)) == "unknown"


def test_unusable_features_are_not_taken_for_looking_ahead(arrays):
    arrays["image"][::3] = 0
    with pytest.warns(UserWarning, match="features are zero"):
        assert finding(arrays, Running) == "none"


@pytest.mark.filterwarnings("ignore:LooksAhead looks ahead")
def test_every_output_has_the_marks(arrays, tmp_path):
    results = fastta.evaluate([arrays, arrays], [Running, LooksAhead, Declares], seeds=1)
    results.compare("LooksAhead", "Running")
    texts = {}
    for suffix in ("json", "csv", "md", "html", "tex"):
        results.save(tmp_path / f"out.{suffix}")
        texts[suffix] = (tmp_path / f"out.{suffix}").read_text(encoding="utf-8")

    expected = ["none", "found", "declared"] * 3  # two data sets, and their mean
    for rows in (json.loads(texts["json"])["rows"], csv.DictReader(texts["csv"].splitlines())):
        assert [row["look_ahead"] for row in rows] == expected
    latex = texts["tex"].replace(r"{\textdaggerdbl}", "‡").replace(r"{\textdagger}", "†")
    for text in (str(results), texts["md"], texts["html"], latex):
        for part in ("LooksAhead ‡", "‡ looks ahead", "Declares †", "† sees the whole set"):
            assert text.count(part) >= 3
        assert "Running ‡" not in text
    assert "LooksAhead ‡ minus Running:" in str(results)
