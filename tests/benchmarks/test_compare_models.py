"""benchmarks/compare_models.py, with the demo's toy model."""

import csv
import importlib
from pathlib import Path

import pytest
import torch
from scipy import stats

import fastta
from fastta.demo import CLASSES, MODEL, draw_pictures


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("compare_models")


def half_width(second, first):
    low, high = stats.ttest_rel(second, first).confidence_interval()
    return (high - low) / 2


def test_the_intervals_are_those_of_the_t_test(benchmark):
    marks = 100 * torch.rand(2, 4, 50, generator=torch.Generator().manual_seed(0)).round()
    rows = benchmark.compared(*(dict(zip("abcd", sets, strict=True)) for sets in marks))
    first, second = marks
    assert rows[0]["over photos"] == pytest.approx(half_width(second[0], first[0]))
    assert rows[-1]["over sets"] == pytest.approx(half_width(second.mean(1), first.mean(1)))
    assert rows[-1]["difference"] == pytest.approx(float((second - first).mean()), abs=1e-4)


def test_the_figure_for_label_is_what_label_gives(benchmark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, (picture, label) in enumerate(zip(*draw_pictures(60, shifted=True), strict=True)):
        Path("photos", CLASSES[label]).mkdir(parents=True, exist_ok=True)
        picture.save(f"photos/{CLASSES[label]}/{number}.png")
    flags = ["--models", MODEL, MODEL, "--aux-model", "none", "--store", "store"]
    benchmark.main(["photos", *flags, "--output", "out.csv"])

    with open("out.csv", encoding="utf-8") as file:
        means = {row["job"]: row for row in csv.DictReader(file) if row["set"] == "mean"}
    labelled = fastta.label("photos", "photos", model=MODEL, aux_model=None, store="store")
    right = sum(row.label == Path(row.path).parent.name for row in labelled)
    assert float(means["label"]["first"]) == pytest.approx(100 * right / 60, abs=1e-3)
    assert {float(row["difference"]) for row in means.values()} == {0}
