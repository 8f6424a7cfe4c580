"""The store's size limit, and `fastta store`."""

import os

import torch

from fastta.cli import main
from fastta.io.store import FeatureStore
from fastta.io.store_folder import stored_files


def put(folder, key):
    with FeatureStore(folder, {}) as store:
        store.put(key, {"views": torch.zeros(25_000)})


def test_the_longest_unused_features_make_room(tmp_path, capsys):
    assert main(["store", "--store", str(tmp_path), "--limit", "0.00025"]) == 0
    for key in "ab":
        put(tmp_path, key)
    for age, file in enumerate(stored_files(tmp_path)):
        os.utime(file, (age, age))
    FeatureStore(tmp_path, {}).get("a")
    put(tmp_path, "c")
    assert [key for key in "abc" if FeatureStore(tmp_path, {}).get(key)] == ["a", "c"]
    main(["store", "--store", str(tmp_path)])
    assert "holds 201kB of features, of at most 0.00025 GB" in capsys.readouterr().out


def test_clearing_deletes_only_the_stores_own_files(tmp_path):
    put(tmp_path, "a")
    (tmp_path / "features/mine").mkdir()
    (own := tmp_path / "features/mine/pets.safetensors").touch()
    opened = FeatureStore(tmp_path, {})
    assert main(["store", "--store", str(tmp_path), "--clear"]) == 0
    assert list(tmp_path.rglob("*.safetensors")) == [own]
    assert opened.get("a") is None
