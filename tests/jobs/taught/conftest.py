"""A folder with meaningless class names, taught by answers alone, and next week's photos."""

import shutil
from pathlib import Path

import pytest

from fastta.cli import main
from fastta.demo import CLASSES, MODEL, draw_pictures
from tests.cli.classify.conftest import Outcome

# The fourth shape belongs to no class, and each name is that of a shape which is not there.
NAMES = [*CLASSES[6:9], None]
TOY = ["--model", MODEL, "--aux-model", MODEL, "--classes", ",".join(NAMES[:3])]


def draw(folder, count, seed, shapes=range(4)):
    """Returns the right label of each path."""
    Path(folder).mkdir()
    truth = {}
    for number, (picture, shape) in enumerate(zip(*draw_pictures(count, seed=seed), strict=True)):
        if shape in shapes:
            side = 40 + number % 50
            picture.resize((side, side + number % 7)).save(path := f"{folder}/{number:03}.png")
            truth[path] = NAMES[shape % 4]
    return truth


def write_labels(name, labels):
    rows = [f"{path},{label or '(no class)'}\n" for path, label in labels.items()]
    Path(name).write_text("path,label\n" + "".join(rows))


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    root = tmp_path_factory.mktemp("taught")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setenv("FASTTA_STORE", str(root.with_name("taught-store")))
        write_labels("mine.csv", dict(list(draw("photos", 240, seed=1).items())[:24]))
        command = ["label", "photos", *TOY, "--labels", "mine.csv", "-o", "rows.csv"]
        assert main([*command, "--save", "mine.safetensors"]) == 0
        return root, draw("new", 120, seed=2)


@pytest.fixture
def truth(original, tmp_path, monkeypatch):
    """The right labels of the new photos, in a copy of the folder."""
    shutil.copytree(original[0], tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("FASTTA_STORE", str(original[0].with_name("taught-store")))
    return original[1]


@pytest.fixture
def run(truth, capsys):
    def run(command, *more):
        capsys.readouterr()
        return Outcome(main([*command.split(), *more]), *capsys.readouterr())

    return run


def share_right(rows, truth):
    return sum((row["label"] or None) == truth[row["path"]] for row in rows) / len(truth)
