"""Checking a data set's labels, and the names of its classes."""

import shutil
from pathlib import Path

import pytest

from fastta.demo import CLASSES
from fastta.methods.joint.collection import Collection
from fastta.methods.joint.trouble import NameTrouble
from tests.jobs.folder.conftest import LABELS, PATHS, TRUTH
from tests.jobs.folder.test_labels_command import read

# Every tenth photo, with the class that follows its own.
MISFILED = {i: CLASSES[(LABELS[i] + 1) % len(CLASSES)] for i in range(0, len(PATHS), 10)}


@pytest.fixture
def data_set(folder):
    """Copies of the photos in class folders, some of them in the wrong one."""
    for index, (path, name) in enumerate(zip(PATHS, TRUTH, strict=True)):
        target = Path("set", MISFILED.get(index, name))
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, target)


@pytest.mark.usefixtures("data_set")
def test_a_folder_of_class_folders_gives_the_classes_and_shows_wrong_labels(label):
    labelled = label(images="set", classes=None, labels="set")
    assert labelled.classes == tuple(sorted(set(TRUTH)))
    assert [p.label for p in labelled] == [Path(path).parent.name for path in labelled.paths]
    disputed = {int(Path(labelled.paths[index]).stem) for index in labelled.disputed}
    assert len(disputed & MISFILED.keys()) > len(MISFILED) / 2
    with pytest.raises(ValueError, match="give the classes"):
        label(classes=None)


@pytest.mark.usefixtures("data_set")
def test_a_disputed_label_stays_the_users_through_results(command, label):
    flags = ["--labels", "set", "-o", "out.csv"]
    assert "wrong, such as that of photos/" in command(*flags).err
    rows = read("out.csv")
    index = next(index for index in MISFILED if rows[index]["check"] == "yes")
    row, name, wrong, right = rows[index], Path(PATHS[index]).name, MISFILED[index], TRUTH[index]
    view = CLASSES[label(labels="set").model_view([index]).argmax()]
    assert (row["label"], row["labelled_by"], row["top1"]) == (wrong, "user", view)
    assert view != wrong
    assert command("--labels", "out.csv").rows == rows

    text = Path("out.csv").read_text()
    Path("out.csv").write_text(text.replace(f"{name},{wrong}", f"{name},{view}"))
    assert "holds 1 label of yours" in command(*flags).err
    Path("out.csv").write_text(text)
    shutil.move(Path("set", wrong, name), Path("set", right, name))
    assert command(*flags).status == 0
    assert read("out.csv")[index]["label"] == right


@pytest.mark.parametrize(
    ("trouble", "start"),
    [
        (NameTrouble("poor fit"), "The class names fit these images poorly"),
        (NameTrouble("poor fit", (1,)), f"The name '{CLASSES[1]}' fits these images poorly"),
        (
            NameTrouble("contradicted", (0, 1)),
            "Your labels contradict the names 'circle', 'square'",
        ),
    ],
)
def test_trouble_with_the_names_is_said_in_the_summary(command, monkeypatch, trouble, start):
    monkeypatch.setattr(Collection, "name_trouble", trouble)
    assert f"fastta: warning: {start}" in command().err


def test_the_threshold_is_automatic_unless_it_is_turned_off(command, label):
    assert (
        label().collection.min_similarity == label(min_similarity="auto").collection.min_similarity
    )
    assert "similarity below" in command().err
    for off in ("none", "-1"):
        assert "similarity below" not in command("--min-similarity", off).err
    assert label(min_similarity=None).collection.min_similarity is None
