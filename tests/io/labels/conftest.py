from pathlib import Path

import pytest

from fastta.io.classes import ClassList
from fastta.io.labels import Photos, read_labels

NAMES = ["a.jpg", "b.jpg", "été/c d.jpg", "x/twin.jpg", "y/twin.jpg"]
CLASSES = ClassList(("cat", "dog", "red_fox", "=1+1"), (("a small cat",), (), (), ()))
RESULTS = "path,label,confidence,similarity,top1,labelled_by,correction\n"


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = [Path("photos", name) for name in NAMES]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return Photos(paths)


@pytest.fixture
def read(photos):
    """Saves any text as the labels file, and reads that."""

    def read(text=None, classes=CLASSES, encoding="utf-8"):
        if text is not None:
            Path("labels.csv").write_bytes(text.encode(encoding))
        return read_labels(["labels.csv"], photos, classes)

    return read
