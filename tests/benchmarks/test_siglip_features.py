"""scripts/siglip_features.py, with the demo's toy model and small copies of the layouts."""

import json

import numpy as np
import pytest
import torch

import fastta
from fastta.demo import MODEL, draw_pictures
from fastta.io.features import read_features
from scripts import siglip_features as script

FOLDERS = ["sea_lion", "Cat", "t-shirt"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Nine pictures as clothing, grocery and eurosat, of which six are drawn."""
    monkeypatch.setenv("FASTTA_STORE", str(tmp_path / "store"))
    monkeypatch.setattr(script, "PHOTOS", 4)
    for name, (read, *_) in list(script.SETS.items()):
        monkeypatch.setitem(script.SETS, name, (read, 9, 6))
    grocery = tmp_path / "GroceryStoreDataset" / "dataset"
    rows = [(f"{FOLDERS[n % 3]}/{n}.png", n % 3, FOLDERS[n % 3]) for n in range(9)]
    for folder in (tmp_path / "clothing-dataset-small/train", tmp_path / "eurosat/2750", grocery):
        for (path, _, name), picture in zip(rows, draw_pictures(9)[0], strict=True):
            (folder / name).mkdir(parents=True, exist_ok=True)
            picture.save(folder / path)
    (tmp_path / "eurosat/split_zhou_EuroSAT.json").write_text(json.dumps({"test": rows}))
    (grocery / "test.txt").write_text("".join(f"{path}, 7, {label}\n" for path, label, _ in rows))
    (grocery / "classes.csv").write_text("".join(f"x,7,{FOLDERS[n]},{n}\n" for n in range(3)))
    return tmp_path


def run(root, *sets):
    models = ["--model", MODEL, "--aux-model", MODEL, "--device", "cpu"]
    script.main([str(root), *sets, "-o", str(root / "data"), *models])


def test_a_file_holds_the_features_of_its_photos(root):
    run(root, "clothing")
    data = read_features(root / "data/siglip/clothing.npz")
    photos = sorted((root / "data/photos/clothing").glob("*/*"), key=lambda path: path.name)
    assert (len(data.image), len(photos), data.classes) == (6, 4, ["Cat", "sea lion", "t-shirt"])
    assert [path.parent.name for path in photos] == [data.classes[n] for n in data.label[:4]]
    predictions = fastta.Classifier(data.classes, model=MODEL, method="zero-shot").classify(photos)
    expected = torch.stack([p.probabilities for p in predictions]).cpu()
    for image in (data.image, data.aux):
        actual = (data.logit_scale * image[:4] @ data.text.T).softmax(1)
        torch.testing.assert_close(actual, expected, atol=0.03, rtol=0)


@pytest.mark.filterwarnings("ignore:.*has 3 classes")
@pytest.mark.parametrize(
    ("name", "classes"),
    [("grocery", ["cat", "sea_lion", "t shirt"]), ("eurosat", ["cat", "sea_lion", "t-shirt"])],
)
def test_a_listed_set_is_drawn_in_the_documented_order(root, name, classes):
    images, drawn = script.sample(name, root), np.array([6, 8, 0, 2, 4, 3])
    assert [int(path[-5]) for path in images.paths] == drawn.tolist()
    assert list(images.classes.names) == classes
    assert images.labels == np.array([1, 0, 2])[drawn % 3].tolist()


@pytest.mark.parametrize(
    ("sets", "cause"),
    [(["clothing", "cifar100"], "CIFAR-100-dataset"), (["clothing", "cars"], "no set 'cars'")],
)
def test_a_missing_set_is_named_before_any_work(root, capsys, sets, cause):
    with pytest.raises(SystemExit):
        run(root, *sets)
    assert cause in capsys.readouterr().err
    assert not (root / "data").exists()


def test_a_copy_that_lacks_an_image_is_refused(root):
    (root / "clothing-dataset-small/train/Cat/1.png").unlink()
    with pytest.raises(ValueError, match="should have 9 images"):
        script.sample("clothing", root)
