"""`name=PATH`, for each of the folders that PATH may be."""

from pathlib import Path

import pytest

from fastta.core.labels import NO_CLASS
from fastta.evaluation.datasets import find_sources
from tests.evaluation import trees

pytestmark = pytest.mark.filterwarnings("ignore:.*do not compare with published")


def labelled(data, root=None, classes=None, severity=5):
    (source,) = find_sources(str(data), root, severity, classes)
    images = source.content
    return {
        Path(path).parent.name: None if label == NO_CLASS else images.classes.names[label]
        for path, label in zip(images.paths, images.labels, strict=True)
    }


@pytest.mark.parametrize("name", trees.WORDNET)
def test_every_level_of_an_imagenet_set_is_read_as_root_reads_it(tmp_path, name):
    trees.write_wordnet(tmp_path, name)
    way = Path(*trees.WORDNET[name][:2])
    expected = labelled(name, tmp_path)
    assert "class 11" in expected.values()
    for level in (way, *way.parents):
        assert labelled(f"{name}={tmp_path / level}") == expected


@pytest.mark.parametrize(
    ("name", "inner", "expected"),
    [
        ("imagenet-v2", ".", {"0": "tench", "2": "great white shark", "10": "brambling"}),
        ("imagenet-v2", trees.WORDNET["imagenet-v2"][1], {"0": "tench", "1": "goldfish"}),
        ("imagenet-a", "imagenet-a", {"n01498041": "stingray", "n01531178": "goldfinch"}),
        ("imagenet", "val", {"n01440764": "tench", "n15075141": "toilet paper"}),
    ],
)
def test_a_bare_download_gets_the_built_in_names(tmp_path, name, inner, expected):
    for folder in expected:
        trees.picture(tmp_path / inner / folder / "a.jpg")
    assert labelled(f"{name}={tmp_path}") == expected


def test_a_class_list_applies_to_the_names_or_to_the_ids(tmp_path):
    trees.write_wordnet(tmp_path, "imagenet-a")
    data = f"imagenet-a={tmp_path / 'imagenet-adversarial' / 'imagenet-a'}"
    assert [*labelled(data, classes="class 7,cat").values()] == [None, "class 7", None]
    by_id = {"n00000003": "cat", "n00000011": "dog"}
    assert [*labelled(data, classes=by_id).values()] == ["cat", None, "dog"]


def test_a_folder_that_holds_the_split_file_gives_the_test_rows(tmp_path):
    trees.write_split(tmp_path, "dtd")
    trees.picture(tmp_path / "dtd" / "images" / "training only" / "a.jpg")
    assert labelled(f"dtd={tmp_path / 'dtd'}") == {name: name for name in trees.NAMES}
    assert "training only" in labelled(f"dtd={tmp_path / 'dtd' / 'images'}")


def test_the_severity_applies(tmp_path):
    trees.write_cifar(tmp_path)
    (source,) = find_sources(f"cifar10-c/fog={tmp_path / 'CIFAR-10-C'}", None, 2, None)
    assert source.content.image(0).getpixel((0, 0)) == (20, 20, 20)


def test_a_users_own_folders_keep_their_names(tmp_path):
    for name in ("cat", "val"):
        trees.picture(tmp_path / name / "a.jpg")
    assert labelled(f"imagenet={tmp_path}") == {"cat": "cat", "val": "val"}


def test_numbered_folders_get_a_warning_until_a_list_names_them(tmp_path):
    for number in ("1", "2", "10"):
        trees.picture(tmp_path / number / "a.jpg")
    for data in (tmp_path, f"flowers102={tmp_path}"):
        with pytest.warns(UserWarning, match="the class names are only ids"):
            labelled(data)
        names = {"10": "thistle", "1": "primrose", "2": "orchid"}
        assert labelled(data, classes={int(id_): name for id_, name in names.items()}) == names


def test_a_folder_one_level_too_high_gets_a_warning(tmp_path):
    for path in ("download/cat/a.jpg", "download/dog/a.jpg", "copy/cat/a.jpg"):
        trees.picture(tmp_path / path)
    with pytest.warns(UserWarning, match="holds only further folders.*name that folder"):
        labelled(tmp_path)
