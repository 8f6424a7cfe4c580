"""A photo to write sidecars for."""

import pytest
from PIL import Image

from fastta.io.classes import class_key
from fastta.io.xmp import Change, write_sidecars


@pytest.fixture
def photo(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.jpg")
    return tmp_path / "a.jpg"


@pytest.fixture
def sidecar(photo):
    return photo.with_name("a.jpg.xmp")


@pytest.fixture
def write(photo):
    def run(*keywords, among=("dog", "beach"), job="tag"):
        before = photo.read_bytes()
        written = write_sidecars(job, [Change(photo, keywords, set(map(class_key, among)))])
        assert photo.read_bytes() == before
        return written

    return run
