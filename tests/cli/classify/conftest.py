"""Runs `fastta classify` in this process, in a folder of the toy model's pictures."""

import csv
import io
from dataclasses import dataclass

import pytest

from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures

TOY = ["--model", MODEL, "--device", "cpu", "--classes", ",".join(CLASSES), "--batch-size", "4"]
PHOTOS = [f"photos/{number:02}.png" for number in range(22)]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return rows_of(self.out)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.fixture(scope="session")
def pictures():
    return draw_pictures(len(PHOTOS), seed=2, shifted=True)[0]


@pytest.fixture
def classify(tmp_path, monkeypatch, capsys, pictures):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path / "store"))
    (tmp_path / "photos").mkdir()
    for path, picture in zip(PHOTOS, pictures, strict=True):
        picture.save(path, compress_level=0)

    def run(*arguments, toy=TOY):
        status = main(["classify", *toy, *arguments])
        return Outcome(status, *capsys.readouterr())

    return run


def draw_folders(root, classes, each, seed=0):
    """A folder for each of `classes`, with clean pictures of it."""
    for number, (picture, label) in enumerate(
        zip(*draw_pictures(each * len(CLASSES), seed=seed), strict=True)
    ):
        if CLASSES[label] in classes:
            (root / CLASSES[label]).mkdir(parents=True, exist_ok=True)
            picture.save(root / CLASSES[label] / f"{seed}-{number}.png")
