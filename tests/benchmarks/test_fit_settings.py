"""benchmarks/fit_settings.py, on a made-up method whose best settings are known."""

import importlib
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch

from fastta.core.options import Options, number


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    cut: float = number(1.0, 0.1, 5)
    unused: float = number(3.0, 0, 10)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("fit_settings")


def trials_of(script, runs):
    """Points on a line, whose class changes at 4."""
    points = torch.linspace(0, 10, 101)

    def run(settings):
        runs.append(settings)
        return 100 * torch.stack([settings.cut - points, points * 0], 1), (points > 4).long()

    return [script.Trial("line", "whole", run)]


def test_the_search_moves_only_what_matters(script):
    fitted = script.fit(trials_of(script, []), Settings(), ["cut", "unused"], 100)
    assert fitted == Settings(cut=4.0)


def test_the_search_keeps_to_its_budget(script):
    runs = []
    assert script.fit(trials_of(script, runs), Settings(), ["cut"], 1) == Settings(cut=2.0)
    assert runs == [Settings(), Settings(cut=2.0)]


def test_a_comparison_shows_a_gain_that_the_mean_hides(script):
    even = {(name, case): script.Score(50, 5) for name in "ab" for case in ("easy", "hard")}
    assert script.comparison(even | {("b", "hard"): script.Score(58, 1)}, even) == {
        "mean": "+2.00",
        "best case": "+4.00 hard",
        "best set and case": "+8.00 b hard",
        "calibration": "+1.00",
    }
