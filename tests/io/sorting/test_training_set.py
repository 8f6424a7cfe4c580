"""Dividing images into train, val and test, in folders that other libraries read."""

import hashlib
import random
from collections import Counter

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from fastta.io.sorting import SPLITS, assign_splits, parse_split
from tests.io.sorting.photos import contents, sort

SHARES = parse_split("80/10/10")


def keys_of(numbers):
    return [hashlib.sha256(str(number).encode()).hexdigest() for number in numbers]


def pictures(folder, classes, each=4):
    """Each class has a shade of red, and each picture one of green."""
    folder.mkdir(exist_ok=True)
    labels = {}
    for index, name in enumerate(classes):
        for number in range(each):
            path = folder / f"{index}-{number}.png"
            Image.new("RGB", (12, 12), (20 * index, number, 0)).save(path)
            labels[path] = name
    return labels


@pytest.mark.parametrize("text", ["80/10/10", " 80 / 10 / 10 ", "80%,10%,10%", "0.8:.1:0.1"])
def test_shares_as_people_type_them(text):
    assert parse_split(text) == pytest.approx({"train": 0.8, "val": 0.1, "test": 0.1})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "two or three shares") for text in ("", "80", "70/10/10/10", "a/b", "110/-10")),
        ("80/10", "add up to 90"),
        ("80/0/20", "a share of 0"),
    ],
)
def test_bad_shares_are_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_split(text)


def test_each_class_is_divided_by_the_shares_whatever_the_order():
    classes, keys = ["cat"] * 200 + ["dog"] * 30 + ["fox"] * 3 + ["owl"] * 2, keys_of(range(235))
    sides = assign_splits(classes, keys, keys, SHARES)
    counts = Counter(zip(classes, sides, strict=True))
    table = [[counts[name, side] for side in SPLITS] for name in ("cat", "dog", "fox", "owl")]
    assert table == [[160, 20, 20], [24, 3, 3], [1, 1, 1], [0, 0, 0]]
    assert assign_splits(classes[::-1], keys[::-1], keys[::-1], SHARES) == sides[::-1]


def test_new_photos_move_few_old_ones_and_none_whose_sides_are_known():
    classes, keys = ["cat", "dog"] * 550, keys_of(range(1100))
    before = assign_splits(classes[:1000], keys[:1000], range(1000), SHARES)
    afresh = assign_splits(classes, keys, range(1100), SHARES)
    moves = [{old, new} for old, new in zip(before, afresh, strict=False) if old != new]
    assert len(moves) < 30
    assert {"train", "test"} not in moves

    earlier = dict(zip(keys, before, strict=False))
    after = assign_splits(classes, keys, range(1100), SHARES, earlier)
    assert after[:1000] == before
    assert Counter(after) == {"train": 880, "val": 110, "test": 110}
    halves = assign_splits(classes, keys, range(1100), parse_split("50/50"), earlier)
    assert Counter(halves) == {"train": 550, "val": 550}


@pytest.mark.parametrize("seed", range(20))
def test_no_group_is_parted_and_a_class_is_on_every_side_or_none(seed):
    rng = random.Random(seed)
    groups = [int(rng.expovariate(1 / 20)) for _ in range(100)]
    classes = [str(group % 9 if rng.random() < 0.95 else rng.randrange(9)) for group in groups]
    keys = keys_of(rng.randrange(2000) for _ in groups)
    sides = assign_splits(classes, keys, groups, SHARES)
    for together in (groups, keys):
        pairs = {(value, side) for value, side in zip(together, sides, strict=True) if side}
        assert len(pairs) == len(dict(pairs))
    for name in set(classes):
        found = {side for side, other in zip(sides, classes, strict=True) if other == name}
        assert found in ({None}, set(SPLITS))
    assert sides.count(None) < 50


def test_torchvision_and_hugging_face_read_every_image_with_its_class(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets
    from torchvision.datasets import ImageFolder

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    folders = {"train": "Train", "test tube": "Test tube", "__x": "_x", "a/b [1]": "a_b [1]"}
    labels, root = pictures(tmp_path / "in", folders), tmp_path / "set"
    for name in ("a.gif", "b.jfif", "c.ppm", "d.jp2", "test-1.PNG", ".hid[d]en.png", "cut.jpg"):
        Image.new("RGB", (12, 12), (0, 99, len(labels))).save(tmp_path / "in" / name)
        labels[tmp_path / "in" / name] = "train"
    cut, deep = tmp_path / "in/cut.jpg", tmp_path / "in/deep.png"
    cut.write_bytes(cut.read_bytes()[:-2])
    deep.write_bytes(imagecodecs.png_encode(np.full((12, 12, 3), (0, 4095, 0), np.uint16)))
    labels[deep] = "train"
    sort(root, labels | pictures(tmp_path / "none", [None]), split="50/25/25")

    def check(images_and_folders):
        found = [
            (image.convert("RGB").getpixel((5, 5)), name) for image, name in images_and_folders
        ]
        assert len(found) == len(labels)
        assert all(list(folders.values())[round(red / 20)] == name for (red, *_), name in found)
        assert max(green for (_, green, _), _ in found) > 250  # 12 bits, scaled

    sides = [ImageFolder(root / side) for side in SPLITS]
    check((image, sides[0].classes[label]) for side in sides for image, label in side)
    loaded = datasets.load_dataset("imagefolder", data_dir=root, cache_dir=str(tmp_path / "cache"))
    assert [len(side) for side in loaded.values()] == list(map(len, sides))
    names = loaded["train"].features["label"].names
    check((row["image"], names[row["label"]]) for side in loaded.values() for row in side)


def test_what_is_left_out_is_counted_and_named(tmp_path):
    labels = pictures(tmp_path / "in", ["cat", "dog", "owl", None])
    first = next(iter(labels))
    groups = [name if name == "owl" else path for path, name in labels.items()]
    flags = {"split": "80/20", "leave_out_unsure": True}
    assert sort(tmp_path / "set", labels, unsure=[first], groups=groups, **flags) == (
        f"Sorted 7 images into {tmp_path / 'set'} (5 train, 2 val). Left out 1 unsure image. "
        "Left out 4 images without a class. Left out owl: too few distinct images for each side."
    )
    assert len(contents(tmp_path / "set")) == 7
    with pytest.raises(ValueError, match="2 classes with at least 3 distinct images"):
        sort(tmp_path / "set", labels, groups=list(labels.values()), split="80/10/10")


def test_sorting_again_leaves_no_photo_on_two_sides(tmp_path):
    labels, root = pictures(tmp_path / "in", ["cat", "dog", "fox"], 8), tmp_path / "set"
    sort(root, labels)
    sort(root, labels, split="50/25/25")
    first = contents(root)
    assert "Took" not in sort(root, labels, split="50/25/25")
    assert contents(root) == first

    edited, moved = sorted((root / "test/cat").iterdir())
    edited.write_bytes(edited.read_bytes() + b"mine")
    moved.rename(root / "val/dog" / moved.name)
    fewer = {path: None if name == "fox" else name for path, name in labels.items()}
    sort(root, fewer, split="75/25")
    folders = {path.relative_to(root).as_posix() for path in root.glob("[!_]*/*")}
    assert folders == {"train/cat", "train/dog", "val/cat", "val/dog"}
    names = sorted(path.name for path in root.glob("[!_]*/*/*"))
    assert names == sorted(path.name for path, name in fewer.items() if name)
    assert set(contents(root / "__set aside")) == {
        f"test/cat/{edited.name}",
        f"val/dog/{moved.name}",
    }


def test_a_training_set_is_not_sorted_into_itself(tmp_path):
    with pytest.raises(ValueError, match="lies in the training set"):
        sort(tmp_path, pictures(tmp_path / "train", ["cat", "dog"]), split="80/20")
