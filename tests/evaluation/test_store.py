import errno

import pytest
import torch
from PIL import Image

from fastta.io import store as module
from fastta.io.images import image_key
from fastta.io.store import FeatureStore

RECIPE = {"encoder": "a"}


def row(number):
    return {"views": torch.full((2, 4), float(number))}


def fill(folder, numbers):
    with FeatureStore(folder, RECIPE) as store:
        for number in numbers:
            store.put(str(number), row(number))


def test_rows_come_back_under_their_recipe_alone(store, monkeypatch):
    monkeypatch.setattr(module, "CHUNK_BYTES", 64)
    monkeypatch.setattr(module, "OPEN_CHUNKS", 2)
    fill(store, range(9))
    again = FeatureStore(store, RECIPE)
    for number in (8, 0, 4, 1, 7, 3):
        assert torch.equal(again.get(str(number))["views"], row(number)["views"])
    assert again.get("9") is None
    assert FeatureStore(store, {"encoder": "b"}).get("0") is None


def test_a_kill_loses_only_whole_batches_since_the_last_chunk(store, monkeypatch):
    monkeypatch.setattr(module, "CHUNK_BYTES", 64)
    killed = FeatureStore(store, RECIPE)
    killed.put_all({str(number): row(number) for number in range(3)})
    killed.put("3", row(3))
    survivor = FeatureStore(store, RECIPE)
    assert [survivor.get(str(n)) is not None for n in range(4)] == [True, True, True, False]


@pytest.mark.parametrize("damage", [lambda b: b[:20], lambda b: b[:-1] + b"\x01"])
def test_a_damaged_chunk_is_dropped_and_the_others_stay(store, damage):
    fill(store, [1])
    (chunk,) = store.rglob("*.safetensors")
    fill(store, [2])
    chunk.write_bytes(damage(chunk.read_bytes()))
    with pytest.warns(UserWarning, match="again"):
        assert FeatureStore(store, RECIPE).get("1") is None
    assert not chunk.exists()
    assert FeatureStore(store, RECIPE).get("2") is not None


def test_a_full_disk_costs_one_warning_and_not_the_run(store, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(module, "CHUNK_BYTES", 1)
    monkeypatch.setattr(module, "write_record", full)
    with pytest.warns(UserWarning, match="No space left") as caught:
        fill(store, range(3))
    assert len(caught) == 1


def test_a_key_follows_the_content(tmp_path):
    for name, content in (("a", b"one"), ("b", b"one"), ("c", b"two")):
        (tmp_path / name).write_bytes(content)
    assert image_key(tmp_path / "a") == image_key(tmp_path / "b") != image_key(tmp_path / "c")
    pictures = [Image.new("L", (2, 3)), Image.new("L", (3, 2)), Image.new("L", (2, 3), 1)]
    assert len({image_key(picture) for picture in pictures * 2}) == 3
