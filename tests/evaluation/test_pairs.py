"""Examples, aux features, each image's prediction, and the paired interval."""

import csv
import json

import numpy as np
import pytest
import scipy.stats
import torch

import fastta
from fastta.cli import main
from fastta.demo import MODEL
from fastta.io.features import read_features


def test_the_interval_is_the_paired_t_interval_of_the_predictions(archive, tmp_path, capsys):
    files = ["--predictions", str(tmp_path / "p.csv"), "-o", str(tmp_path / "out.json")]
    command = ["eval", str(archive), "--methods", "zero-shot,tda", "--compare", "tda", "zero-shot"]
    assert main([*command, *files]) == 0
    assert "tda minus zero-shot" in capsys.readouterr().out
    right = {"tda": np.zeros(120), "zero-shot": np.zeros(120)}
    for row in csv.DictReader((tmp_path / "p.csv").read_text().splitlines()):
        right[row["method"]][int(row["row"])] += 100 / 3 * (row["label"] == row["predicted"])
    results = json.loads((tmp_path / "out.json").read_text())
    assert [right[row["method"]].mean() for row in results["rows"]] == pytest.approx(
        [row["top1"] for row in results["rows"]]
    )
    (pair,) = results["comparisons"]
    expected = scipy.stats.ttest_rel(right["tda"], right["zero-shot"]).confidence_interval()
    assert (pair["low"], pair["high"]) == pytest.approx(tuple(expected))
    assert pair["low"] < pair["difference"] < pair["high"]


def test_examples_are_matched_by_name_and_taught(arrays):
    def part(rows):
        return {**arrays, "image": arrays["image"][rows], "label": arrays["label"][rows]}

    is_example = torch.arange(120) % 20 < 5
    data, examples = part(~is_example), part(is_example)
    cache = fastta.RoseCache(data["text"])
    cache.teach(examples["image"], examples["label"])
    expected = cache.step(data["image"]).softmax(1).amax(1)
    collection = fastta.Collection(arrays["image"], arrays["text"])
    collection.teach(is_example.nonzero()[:, 0], examples["label"])
    examples |= {"label": 5 - examples["label"], "classes": arrays["classes"][::-1]}
    with pytest.warns(UserWarning, match="dota can't be taught"):
        results = fastta.evaluate(data, "rose,joint,dota", examples=examples, streams="given")
    rose, joint, _ = results._outcomes[0].trials
    torch.testing.assert_close(rose.answers[0].confidence, expected, atol=1e-4, rtol=0)
    expected = collection.logits[~is_example].softmax(1).amax(1)
    torch.testing.assert_close(joint.answers[0].confidence, expected, atol=1e-3, rtol=0)
    with pytest.warns(UserWarning, match="also evaluated"):
        fastta.evaluate(arrays, "rose", examples=examples, seeds=1)


def test_aux_features_go_through_embed_to_the_methods_that_take_them(photos, tmp_path):
    seen = []

    class Noting:
        def __init__(self, text, aux_dim=None):
            self.text, self.aux_dim = text, aux_dim

        def step(self, features, aux=None):
            seen.append((self.aux_dim, aux))
            return features @ self.text.T

    file = tmp_path / "features.safetensors"
    assert (
        main(["embed", str(photos), "--model", MODEL, "--aux-model", MODEL, "-o", str(file)]) == 0
    )
    features = read_features(file)
    torch.testing.assert_close(features.aux, features.image)
    for data in (file, photos):
        seen.clear()
        fastta.evaluate(data, Noting, streams="given", model=MODEL, aux_model=MODEL)
        width, aux = seen[0]  # the later steps are the check for looking ahead
        assert width == features.aux.shape[1]
        torch.testing.assert_close(aux.cpu(), features.aux)
