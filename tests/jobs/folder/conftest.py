"""A folder of the toy model's blurred pictures, whose features are computed once."""

import functools
import shutil

import pytest

import fastta
from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from tests.cli.classify.conftest import Outcome

PICTURES, LABELS = draw_pictures(60, seed=1, shifted=True)
PATHS = [f"photos/{number:02}.png" for number in range(len(PICTURES))]
TRUTH = [CLASSES[label] for label in LABELS]


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("labelling")
    (root / "photos").mkdir()
    for path, picture in zip(PATHS, PICTURES, strict=True):
        picture.save(root / path, compress_level=0)
    return root


@pytest.fixture
def folder(originals, tmp_path, monkeypatch):
    shutil.copytree(originals / "photos", tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASTTA_STORE", str(originals / "store"))
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / "data" / name)


@pytest.fixture
def label(folder):
    return functools.partial(
        fastta.label, images="photos", classes=CLASSES, model=MODEL, aux_model=None, device="cpu"
    )


@pytest.fixture
def command(folder, capsys):
    def run(*arguments):
        toy = ["--model", MODEL, "--aux-model", "none", "--device", "cpu"]
        status = main(["label", "photos", "--classes", ",".join(CLASSES), *toy, *arguments])
        return Outcome(status, *capsys.readouterr())

    return run
