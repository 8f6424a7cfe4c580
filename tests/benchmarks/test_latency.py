"""benchmarks/latency.py runs, and its baselines compute what the caches do. Nothing is timed."""

import importlib
import json
import sys
from pathlib import Path

import pytest
import torch


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


@pytest.mark.parametrize("branches", [True, False])
@pytest.mark.parametrize("method", ["rose", "rose-paper", "rta", "tda"])
def test_the_baselines_follow_a_cache_as_it_fills(load, method, branches):
    workloads, baselines = load("speed.workload"), load("speed.baselines")
    workload = workloads.Workload(8, 512, torch.device("cpu"))
    cache = workload.cache(method, workloads.FILLING)
    kinds = [baselines.EAGER[method]] + [baselines.RoseAsWritten] * method.startswith("rose")
    rivals = [kind(cache, branches=branches) for kind in kinds]
    features = workload.features(workload.common.repeat(10), (-1, 7))
    expected = cache.step(features)
    assert cache.stats()["replacements"] > 0
    for rival in rivals:
        logits = torch.stack([rival.step(feature) for feature in features])
        torch.testing.assert_close(logits, expected, rtol=0, atol=2e-3)


@pytest.mark.parametrize("difference", [0.1, torch.nan])
def test_results_that_differ_stop_the_benchmark(load, difference):
    with pytest.raises(SystemExit, match="eager differs from fastta"):
        load("speed.clock").check_agreement(
            "eager", torch.ones(2), torch.ones(2) + difference, 0.01
        )


@pytest.mark.native
def test_every_section_writes_rows_and_there_is_a_plot(load, monkeypatch, tmp_path):
    latency, output = load("latency"), tmp_path / "results.json"
    monkeypatch.setattr("speed.clock.ROUNDS", 1)
    monkeypatch.setattr("speed.steps.MOST_CALLS", {"cpu": 8})
    monkeypatch.setattr("speed.blocks.SAMPLE", 10)
    options = ["--classes", "4", "--device", "cpu", "--output", str(output)]
    monkeypatch.setattr(sys, "argv", ["latency.py", *options, "--sections", *latency.SECTIONS])
    latency.main()
    results = json.loads(output.read_text(encoding="utf-8"))
    assert all(results[name] for name in latency.SECTIONS)
    assert output.with_suffix(".png").stat().st_size > 0
