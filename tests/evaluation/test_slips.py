"""Slips that would give misleading figures, or destroy a file."""

import math
import shutil
from pathlib import Path

import pytest

import fastta
from fastta.cli import main
from fastta.core.labels import NO_CLASS
from fastta.demo import MODEL
from fastta.evaluation.layouts import read_folder
from fastta.io.classes import read_classes
from fastta.io.features import features_from


def folders(root, *names):
    for name in names:
        (root / name).mkdir()
        (root / name / "1.jpg").touch()
    return root


def test_what_sorting_left_without_a_label_has_no_class(tmp_path):
    images = read_folder(folders(tmp_path, "_no class", "cat", "dog"))
    assert (images.classes.names, images.labels) == (("cat", "dog"), [NO_CLASS, 0, 1])


def test_splits_that_are_read_as_classes_get_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="test and train are read as classes"):
        read_folder(folders(tmp_path, "train", "test"))


def test_a_misspelt_class_is_named_with_its_folder(tmp_path):
    with pytest.warns(UserWarning, match="dogs is of no listed class, and the class 'dog' has no"):
        read_folder(folders(tmp_path, "cat", "dogs"), read_classes("cat,dog"))


def test_the_logarithm_of_the_logit_scale_gets_a_warning(arrays):
    with pytest.warns(UserWarning, match="its logarithm, save 100"):
        features_from({**arrays, "logit_scale": math.log(100)})


@pytest.mark.parametrize(
    ("command", "output", "cause"),
    [
        (["eval", "--classes", "classes.json"], "classes.json", "was not written by fastta"),
        (["embed"], "cache.safetensors", "holds 'rose'"),
        (["embed"], "model/open_clip_model.safetensors", "was not written by fastta"),
    ],
)
def test_an_output_replaces_no_input_state_or_weights(
    photos, arrays, monkeypatch, capsys, command, output, cause
):
    monkeypatch.chdir(photos.parent)
    Path("classes.json").write_text('["star", "moon"]')
    fastta.RoseCache(arrays["text"]).save("cache.safetensors")
    shutil.copytree(MODEL.removeprefix("local-dir:"), "model")
    before = Path(output).read_bytes()
    assert main([*command, "photos", "--model", MODEL, "--output", output]) == 1
    assert cause in capsys.readouterr().err
    assert Path(output).read_bytes() == before
