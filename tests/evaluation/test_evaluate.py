"""`fastta.evaluate` and the command, on features."""

import functools
import json
import statistics
import sys

import numpy as np
import pytest
import torch

import fastta
from fastta.cli import main
from fastta.evaluation import runner
from fastta.evaluation.streams import stream_order
from fastta.methods.baselines.dota import Dota
from fastta.methods.baselines.onzeta import OnZeta


class Contrary:
    def __init__(self, text, sign=-1, logit_scale=None):
        self.text = sign * logit_scale * text

    def step(self, features):
        return features @ self.text.T


def top1(logits, labels):
    return 100 * (logits.argmax(1) == labels).double().mean().item()


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("rose", lambda text: fastta.RoseCache(text)),
        ("rose-paper", lambda text: fastta.RoseCache.paper(text)),
        ("tda", lambda text: fastta.TdaCache(text)),
        ("gaussian", lambda text: fastta.GaussianCache(text)),
        ("rta-cache", lambda text: fastta.RtaCache(text)),
        ("rta-cache-paper", lambda text: fastta.RtaCache.paper(text)),
        ("onzeta", lambda text: OnZeta(text, length=120)),
        ("dota", lambda text: Dota(text)),
    ],
)
def test_the_figures_are_those_of_a_plain_loop(arrays, monkeypatch, name, make):
    monkeypatch.setattr(runner, "CHUNK", 50)
    results = fastta.evaluate(arrays, name, seeds=2)
    for seed, run in enumerate(results.runs):
        order = stream_order("shuffled", arrays["label"], seed)
        cache, labels = make(arrays["text"]), arrays["label"][order]
        assert run["top1"] == top1(cache.step(arrays["image"][order]), labels)
        if hasattr(cache, "positions"):
            held = [
                (c, p) for c, row in enumerate(cache.positions().tolist()) for p in row if p >= 0
            ]
            pure = statistics.mean(int(labels[position] == owner) for owner, position in held)
            assert run["purity"] == pytest.approx(100 * pure)
            assert run["replacement_rate"] == pytest.approx(cache.stats()["replacements"] / 1.2)
    (row,) = results.rows
    figures = [run["top1"] for run in results.runs]
    assert (row["top1"], row["top1_std"]) == (statistics.mean(figures), statistics.stdev(figures))
    text = torch.nn.functional.normalize(arrays["text"])
    zero_shot = top1(arrays["image"] @ text.T, arrays["label"])
    assert row["gain"] == pytest.approx(row["top1"] - zero_shot)
    assert (row["uncertainty_auroc"] is not None) == name.startswith("rta")


def test_real_features_give_the_expected_figures(shared):
    expected = json.loads((shared / "streams" / "expected.json").read_text())["dtd"]
    path = shared / "streams" / "dtd.npz"
    results = fastta.evaluate(f"dtd={path}", "zero-shot,rta,tda", streams="given")
    zero_shot, rta, tda = results.rows
    for row in (zero_shot, rta):
        assert row["top1"] == pytest.approx(expected[row["method"]]["accuracy"], abs=0.15)
        assert row["ece"] == pytest.approx(expected[row["method"]]["ece"], abs=0.15)
    assert tda["top1"] == pytest.approx(46.39, abs=0.15)


def test_a_sweep_runs_each_method_over_the_options_that_it_has(archive, tmp_path):
    sweep = ["--set", "alpha=0,3", "--set", "eviction=dual", "--set", "eviction=fifo"]
    command = ["eval", str(archive), "--methods", "zero-shot,tda,rose", "--seeds", "1", *sweep]
    assert main([*command, "--output", str(tmp_path / "out.json")]) == 0
    rows = {row["method"]: row for row in json.loads((tmp_path / "out.json").read_text())["rows"]}
    assert list(rows) == [
        *("zero-shot", "tda alpha=0", "tda alpha=3"),
        *(f"rose alpha={a} eviction={e}" for a in (0, 3) for e in ("dual", "fifo")),
    ]
    assert rows["rose alpha=0 eviction=fifo"]["top1"] == rows["zero-shot"]["top1"]
    assert rows["rose alpha=3 eviction=fifo"]["options"]["eviction"] == "fifo"
    rates = [rows[f"rose alpha=3 eviction={e}"]["replacement_rate"] for e in ("dual", "fifo")]
    assert rates[0] < rates[1]


def test_a_callable_runs_beside_ours_and_takes_options(arrays):
    results = fastta.evaluate(arrays, ["zero-shot", Contrary], options={"sign": [1, -1]})
    zero_shot, agreeing, contrary = results.rows
    assert agreeing["method"] == "Contrary sign=1"
    assert agreeing["ece"] == pytest.approx(zero_shot["ece"], abs=1e-3)
    assert agreeing["gain"] == 0 > contrary["gain"]
    small = functools.partial(fastta.RoseCache, capacity=1)
    (row,) = fastta.evaluate(arrays, {"small": small}, seeds=1).rows
    assert (row["method"], row["options"]["capacity"]) == ("small", 1)


def test_the_command_imports_a_method_from_the_current_folder(archive, monkeypatch, capsys):
    (archive.parent / "mine_here.py").write_text(f"from {__name__} import Contrary as Mine\n")
    monkeypatch.chdir(archive.parent)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path])
    assert main(["eval", "pets.npz", "--methods", "mine_here:Mine"]) == 0
    assert "mine_here:Mine" in capsys.readouterr().out


def test_a_method_that_writes_to_its_inputs_spoils_nothing(arrays):
    class Vandal:
        def __init__(self, text):
            self.text = text.zero_()

        def step(self, features):
            return features.zero_() @ self.text.T

    vandal, after = fastta.evaluate(arrays, [Vandal, "zero-shot"]).rows
    assert (
        vandal["zero_shot"] == after["top1"] == fastta.evaluate(arrays, "zero-shot").rows[0]["top1"]
    )


def test_images_of_no_class_reach_the_cache_but_not_the_accuracy(arrays):
    strangers = {"image": torch.randn(60, 32, generator=torch.Generator().manual_seed(1))}
    results = fastta.evaluate(
        arrays, "rose", mix_in=strangers, options={"min_similarity": [None, 0.6]}
    )
    clean, _, mixed, guarded = results.rows
    assert (mixed["stream"], mixed["images"]) == ("mixed", 120)
    assert mixed["zero_shot"] == clean["zero_shot"]
    assert clean["no_class_entries"] is None
    assert mixed["no_class_entries"] > guarded["no_class_entries"] == 0
    assert mixed["no_class_auroc"] > 0.99


def test_unusable_features_count_as_errors(arrays):
    arrays["image"][:60] = 0
    with pytest.warns(UserWarning, match="60 features are zero"):
        rows = fastta.evaluate(arrays, "zero-shot,rose,rta", seeds=1).rows
    assert all(0 < row["top1"] <= row["top5"] <= 50 and row["ece"] >= 0 for row in rows)


def test_a_folder_of_feature_files_gives_a_table_with_their_mean(archive, arrays):
    np.savez(archive.with_name("half.npz"), **{**arrays, "label": arrays["label"] // 2})
    np.savez(archive.with_name("logits.npz"), rose=np.zeros(3))
    with pytest.warns(UserWarning, match="passing over.*logits.npz"):
        results = fastta.evaluate(archive.parent, "tda", seeds=2)
    half, pets, mean = results.rows
    assert [row["data"] for row in results.rows] == ["half", "pets", "mean"]
    assert mean["top1"] == pytest.approx((half["top1"] + pets["top1"]) / 2)
    assert mean["images"] == 240
    assert pets["options"]["beta"] == 5, "a file's name alone does not choose a data set's values"
    assert fastta.evaluate(f"pets={archive}", "tda", seeds=1).rows[0]["options"]["beta"] == 7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--methods roes", "no method 'roes'"),
        ("--methods rose,rose", "two methods"),
        ("--methods nowhere:Cache", "cannot import"),
        ("--methods copy:copy", "an object with a method step"),
        ("--methods tpt", "needs images"),
        ("--methods rta --set lr=0.1", "'lr' is for prompt tuning"),
        ("--set alhpa=1", "no method here has an option 'alhpa'"),
        ("--set beta=5,500", "beta must be between"),
        ("--streams mixed", "give --mix-in"),
        ("--streams sorted,backwards", "unknown stream 'backwards'"),
        ("--classes a,b", "evaluate the images"),
        ("--suite ood", "needs --root"),
        ("--output results.txt", "must end in"),
        ("--output nowhere/results.csv", "nowhere/results.csv"),
        ("--report report.json", "must end in .html"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(archive, capsys, arguments, cause):
    assert main(["eval", str(archive), *arguments.split()]) == 1
    output = capsys.readouterr()
    (line,) = output.err.splitlines()
    assert cause in line
    assert not output.out


def test_logits_of_the_wrong_shape_are_refused(arrays):
    class OneAtATime(Contrary):
        def step(self, features):
            return super().step(features[0])

    with pytest.raises(ValueError, match=r"OneAtATime.step .* \(120, 6\), not \(6,\)"):
        fastta.evaluate(arrays, OneAtATime)
