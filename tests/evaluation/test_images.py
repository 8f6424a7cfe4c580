"""Evaluating and embedding images with the toy model, and what is kept for next time."""

import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
import torch
from PIL import Image

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL
from fastta.evaluation.metrics import calibration_error
from fastta.io.features import read_features
from fastta.io.images import find_images
from fastta.jobs.team import Team
from fastta.methods.tuning.tuner import PromptTuner
from fastta.models.causal import CausalTower
from fastta.models.encoder import Encoder
from tests.evaluation import trees

VIEWS = {"views": 10}


def evaluate(data, methods, **arguments):
    return fastta.evaluate(data, methods, **{"model": MODEL, "seeds": 2, **arguments})


def figures(results):
    return [run[name] for run in results.runs for name in ("top1", "top5", "ece")]


def embed(data, output, *arguments):
    status = main(["embed", str(data), "--model", MODEL, "--output", str(output), *arguments])
    return status, read_features(output) if output.is_file() else None


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("zero-shot", {}),
        ("rose", VIEWS),
        ("tpt", VIEWS),
        ("rta", VIEWS),
        ("rta", {**VIEWS, "episodic": False, "lr": 0.05}),
    ],
)
def test_eval_measures_what_the_classifier_predicts(photos, method, options):
    paths = list(find_images([photos]))
    classifier = fastta.Classifier(photos, model=MODEL, method=method, **options)
    predictions = list(classifier.classify(paths))
    right = [p.label == path.parent.name for p, path in zip(predictions, paths, strict=True)]
    confidence = torch.tensor([prediction.confidence for prediction in predictions])
    calibration = calibration_error(confidence, torch.tensor(right))

    results = evaluate(photos, method, options=options, streams="sorted,given")
    assert results.runs[-1]["top1"] == pytest.approx(100 * sum(right) / 24)
    assert results.runs[-1]["ece"] == pytest.approx(calibration, abs=1e-2)


def test_one_encoding_serves_every_method_order_and_setting(photos, encoded):
    evaluate(photos, "rose,tda,rta,tpt", options={**VIEWS, "lr": [0, 0.01]}, store=False)
    assert sum(encoded) == 24 * 10 + 24, "TPT without a step reads the plain view alone"


def test_a_second_run_neither_encodes_nor_tunes(photos, tmp_path, encoded, monkeypatch):
    first = evaluate(photos, "rose,rta", options=VIEWS)
    encoded.clear()
    monkeypatch.delattr(PromptTuner, "step")
    monkeypatch.delattr(CausalTower, "encode")
    moved = photos.rename(tmp_path / "moved")
    assert figures(evaluate(moved, "rose,rta", options=VIEWS)) == figures(first)
    assert not encoded


@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("rose", {"templates": "{} {} {}"}),
        ("rose", {"classes": [*CLASSES[::-1], "thing"]}),
        ("rta", {"classes": [*CLASSES[::-1], "thing"]}),
        ("rta", {"options": {**VIEWS, "prompt": "the"}}),
        ("rta", {"options": {**VIEWS, "lr": 0.1}}),
    ],
)
def test_other_prompts_reuse_the_views_but_not_what_was_pooled(photos, encoded, method, change):
    before = evaluate(photos, method, options=VIEWS)
    encoded.clear()
    after = evaluate(photos, method, **{"options": VIEWS, **change})
    assert not encoded
    afresh = evaluate(photos, method, **{"options": VIEWS, "store": False, **change})
    assert figures(after) == figures(afresh) != figures(before)


def test_an_edited_file_or_other_weights_are_encoded_again(photos, encoded):
    evaluate(photos, "zero-shot")
    Image.new("RGB", (9, 9), "red").save(next(find_images([photos])))
    evaluate(photos, "zero-shot")
    evaluate(photos, "zero-shot", pretrained="random")
    assert encoded == [24, 1, 24]


def test_an_interrupted_run_resumes(photos, tmp_path, encoded, monkeypatch):
    counting = Encoder.encode_images

    def interrupted(self, images):
        if len(encoded) == 2:
            raise KeyboardInterrupt
        return counting(self, images)

    output = tmp_path / "out.safetensors"
    with monkeypatch.context() as patch:
        patch.setattr(Encoder, "encode_images", interrupted)
        assert embed(photos, output, "--batch-size", "5") == (130, None)
    resumed = embed(photos, output, "--batch-size", "5")[1]
    assert encoded == [5, 5, 5, 5, 4]
    assert torch.equal(
        resumed.image, embed(photos, output, "--batch-size", "5", "--no-store")[1].image
    )


def test_classify_reuses_what_eval_encoded(photos, encoded):
    evaluate(photos, "zero-shot")
    assert main(["classify", str(photos), "--classes", "a,b", "--model", MODEL]) == 0
    assert encoded == [24]


def test_a_feature_file_gives_the_figures_of_its_images(photos, tmp_path):
    output = tmp_path / "photos.safetensors"
    assert embed(photos, output, "--views", "10")[0] == 0
    from_images = evaluate(photos, "tda,rose", options=VIEWS)
    assert figures(evaluate(output, "tda,rose")) == pytest.approx(figures(from_images), abs=1e-3)


def test_embedding_a_suite_keeps_each_sets_name_and_values(tmp_path):
    trees.write_cifar(tmp_path)
    trees.write_split(tmp_path, "eurosat", [f"land {number}" for number in range(10)], each=1)
    command = ["embed", "eurosat", "cifar10-c/fog", "--root", str(tmp_path), "--model", MODEL]
    assert main([*command, "--output", str(tmp_path / "features")]) == 0
    fog, eurosat = evaluate(tmp_path / "features", "tda").rows
    assert (fog["data"], eurosat["data"]) == ("cifar10-c/fog", "eurosat")
    assert (fog["options"]["alpha"], eurosat["options"]["alpha"]) == (2, 4)


def test_unlabelled_images_are_embedded_but_not_evaluated(photos, tmp_path, capsys):
    folder, output = photos / CLASSES[0], tmp_path / "out.safetensors"
    features = embed(folder, output)[1]
    assert (len(features.image), features.label, features.text) == (2, None, None)
    assert main(["eval", str(output)]) == main(["eval", str(folder)]) == 1
    assert embed(folder, output, "--views", "4")[0] == 1
    _, no_labels, no_folders, no_classes = capsys.readouterr().err.splitlines()
    assert "no `label`" in no_labels
    assert "a folder for each" in no_folders
    assert "--classes" in no_classes


def test_an_unreadable_image_is_left_out_and_reported(photos, tmp_path, capsys):
    whole = evaluate(photos, "rose")
    broken = photos / CLASSES[3] / "0-broken.jpg"
    broken.write_bytes(b"not a picture")
    command = ["eval", str(photos), "--model", MODEL, "--methods", "rose", "--seeds", "2"]
    assert main([*command, "--output", str(tmp_path / "out.json")]) == 3
    assert "0-broken.jpg: not an image" in capsys.readouterr().err
    saved = json.loads((tmp_path / "out.json").read_text())
    assert list(saved["settings"]["data"]["photos"]["unreadable"]) == [str(broken)]
    assert saved["rows"][0]["ece"] == whole.rows[0]["ece"]
    status, features = embed(photos, tmp_path / "out.safetensors")
    assert (status, len(features.image), len(features.label)) == (3, 24, 24)


def test_folders_that_the_class_list_lacks_hold_images_of_no_class(photos, tmp_path):
    with pytest.warns(UserWarning, match="4 images of no class"):
        assert evaluate(photos, "rose", classes=CLASSES[2:]).rows[0]["images"] == 20
    (listed,) = evaluate(photos, "rose", classes=CLASSES[2:], streams="mixed").rows
    for name in CLASSES[:2]:
        shutil.move(photos / name, tmp_path / "others" / name)
    (mixed,) = evaluate(photos, "rose", mix_in=tmp_path / "others", streams="mixed").rows
    assert mixed["no_class_auroc"] == listed["no_class_auroc"] is not None


def test_two_processes_give_the_features_of_one(photos, tmp_path):
    (photos / CLASSES[0] / "0-broken.jpg").write_bytes(b"")
    Image.new("RGB", (9, 9), "red").save(photos / CLASSES[1] / "odd.png")
    options = ["--views", "10", "--augmix", "--no-store"]
    alone = embed(photos, tmp_path / "alone.safetensors", *options)[1]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = ["embed", photos, "--model", MODEL, "--output", tmp_path / "two.safetensors"]
    finished = subprocess.run(
        [
            sys.executable,
            "-m",
            "torch.distributed.run",
            *launch,
            "-m",
            "fastta",
            *command,
            *options,
        ],
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert finished.stderr.count("the features of 25 images") == 1, finished.stderr
    shared = read_features(tmp_path / "two.safetensors")
    assert (shared.paths, shared.origin) == (alone.paths, alone.origin)
    for name in ("image", "pooled", "label", "text"):
        torch.testing.assert_close(getattr(shared, name), getattr(alone, name), atol=1e-4, rtol=0)


def test_a_process_with_another_job_is_refused(photos, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Team, "gather", lambda self, own: [own, "another digest"])
    assert embed(photos, tmp_path / "out.safetensors") == (1, None)
    assert "process 1 has other images, weights or settings" in capsys.readouterr().err


def test_each_process_of_a_host_takes_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", (current := []).append)
    monkeypatch.setenv("LOCAL_RANK", "2")
    asked = (None, "cuda", "cuda:0", "cpu")
    assert list(map(Team(6, 8).own_device, asked)) == ["cuda:2", "cuda:2", "cuda:0", "cpu"]
    assert current == [2, 2]


@pytest.mark.cuda
def test_a_gpu_gives_the_figures_of_the_cpu(photos):
    arguments = {"options": VIEWS, "precision": "fp32", "store": False}
    cpu, gpu = (evaluate(photos, "rose,rta", device=d, **arguments) for d in ("cpu", "cuda"))
    for ours, theirs in zip(gpu.rows, cpu.rows, strict=True):
        assert ours["top1"] == pytest.approx(theirs["top1"], abs=100 / 24)
        assert ours["peak_memory_mib"] > 0
