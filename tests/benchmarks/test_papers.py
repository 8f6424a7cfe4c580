"""benchmarks/papers.py, with the demo's toy model."""

import csv

import pytest
import torch
from scipy import stats

import fastta
from benchmarks import papers
from fastta.demo import CLASSES, MODEL, draw_pictures


def test_the_paired_gain_is_that_of_the_t_test():
    right, baseline = torch.rand(2, 200, generator=torch.Generator().manual_seed(0)) < 0.6
    low, high = stats.ttest_rel(100.0 * right, 100.0 * baseline).confidence_interval()
    assert (
        papers.paired_gain([right], [baseline])
        == f"{(low + high) / 2:+.1f} ± {(high - low) / 2:.1f}"
    )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_the_rows_are_a_classifiers_and_outlive_a_failure(tmp_path, monkeypatch, device):
    for number, (picture, label) in enumerate(zip(*draw_pictures(10), strict=True)):
        (tmp_path / "photos" / CLASSES[label]).mkdir(parents=True, exist_ok=True)
        picture.save(tmp_path / "photos" / CLASSES[label] / f"{number}.png")
    methods = [papers.METHODS[0], ("tests.methods.test_contract:Infinite", {}), ("rta", {})]
    monkeypatch.setattr(papers, "METHODS", methods)
    flags = ["--model", MODEL, "--count", "6", "--views", "8", "--device", device]
    assert papers.main([str(tmp_path / "photos"), "-o", str(tmp_path), *flags]) == 1

    table = (tmp_path / "table.md").read_text(encoding="utf-8")
    assert "| rta |" in table
    assert "Infinite failed on photos" in table
    with open(tmp_path / "predictions.csv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["method"] == "rta"]
    classifier = fastta.Classifier(
        tmp_path / "photos", model=MODEL, method="rta", views=8, device=device
    )
    expected = [p.confidence for p in classifier.classify([row["path"] for row in rows])]
    assert len(expected) == 6
    with open(tmp_path / "runs.csv", encoding="utf-8") as file:
        run = list(csv.DictReader(file))[-1]
    assert run["right"] == "".join(str(int(row["label"] == row["predicted"])) for row in rows)
    assert [float(row["confidence"]) for row in rows] == pytest.approx(expected, abs=5e-3)
