"""benchmarks/rose_paper.py and its other readings of ROSE, on made-up features."""

import csv
import importlib
from pathlib import Path

import pytest
import torch

import fastta
from fastta import RoseCache
from fastta.io.features import Features, write_features
from tests.synthetic import clip_like, without_near_ties


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("rose_paper")


def test_the_default_reading_is_the_papers_preset(script):
    text, images, _ = clip_like(6, 32, 200)
    cache = RoseCache.paper(text, eta=0)
    images = without_near_ties(cache, images)
    torch.testing.assert_close(
        script.Reading(text).step(images), cache.step(images), rtol=0, atol=1e-3
    )
    assert cache.stats()["replacements"] > 10


def test_each_reading_differs_from_the_default_and_reads_no_later_image(script):
    text, images, _ = clip_like(6, 32, 200)
    default = script.Reading(text).step(images)
    for change in script.OTHER_READINGS:
        reading = script.Reading(text, **change)
        logits = reading.step(images)
        assert not torch.allclose(logits, default), change
        torch.testing.assert_close(reading.step(images[:90]), logits[:90], rtol=0, atol=1e-3)


def test_the_variants_keep_the_data_sets_published_values(script, tmp_path):
    text, images, labels = clip_like(6, 32, 200)
    path, output = tmp_path / "part.safetensors", tmp_path / "table.csv"
    origin = {"model": "made up", "benchmark": "eurosat"}
    write_features(path, Features(images, labels, text, origin=origin))
    script.main(["table", str(path), "--seeds", "2", "--output", str(output)])

    rows = {row.pop("method"): row for row in csv.DictReader(output.read_text().splitlines())}
    assert rows["alpha=3"] == rows["rose-paper"] != rows["alpha=10"]
    assert (rows["rose"]["data"], rows["rose"]["whole"]) == ("eurosat", "False")
    runs = fastta.evaluate(path, "rose-paper", seeds=2).runs
    assert [float(rows["rose-paper"][f"top1_{n}"]) for n in (0, 1)] == pytest.approx(
        [run["top1"] for run in runs]
    )
