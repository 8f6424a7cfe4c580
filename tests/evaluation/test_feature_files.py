from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import fastta
from fastta.io.features import read_features, write_features

VERSION_1 = Path(__file__).with_name("files") / "features-v1.safetensors"


def test_a_file_of_format_version_1_is_read(tmp_path):
    write_features(tmp_path / "again.safetensors", read_features(VERSION_1))
    for path in (VERSION_1, tmp_path / "again.safetensors"):
        features = read_features(path)
        assert features.image[2].tolist() == pytest.approx([0.6, 0.8, 0])
        assert features.pooled[2].tolist() == pytest.approx([0.8, 0.6, 0])
        assert features.label.tolist() == [0, 1, 0, -1]
        assert (features.classes, features.logit_scale) == (["cat", "café"], 50)
        assert features.paths[1] == "café/1.jpg"


def test_caches_take_a_files_pooled_views_and_zero_shot_its_plain_ones():
    zero_shot, rose = fastta.evaluate(VERSION_1, "zero-shot,rose", streams="mixed").rows
    assert (zero_shot["top1"], rose["zero_shot"]) == pytest.approx((200 / 3, 100))
    (plain,) = fastta.evaluate(VERSION_1, "rose", streams="mixed", options={"views": 1}).rows
    assert plain["zero_shot"] == pytest.approx(200 / 3)
    with pytest.raises(ValueError, match="run fastta embed"):
        fastta.evaluate(VERSION_1, "rose", streams="mixed", options={"views": 64})


@pytest.mark.parametrize(
    "change",
    [
        lambda a: {"image": a["image"].astype(">f8") * 1e200},
        lambda a: {"image": np.asfortranarray(a["image"])},
        lambda a: {"label": a["label"].astype(np.uint8)},
        lambda a: {"label": a["label"].astype(np.float32)[:, None]},
        lambda a: {"classes": a["classes"].astype(bytes)},
        lambda a: {"notes": np.array([{"any": "object"}])},
    ],
)
def test_archives_as_people_save_them_give_the_same_result(archive, tmp_path, change):
    with np.load(archive) as clean, (tmp_path / "other.NPZ").open("wb") as file:
        np.savez_compressed(file, **{**clean, **change(clean)})
    first, second, _ = fastta.evaluate([archive, tmp_path / "other.NPZ"], "zero-shot").rows
    assert second["top1"] == first["top1"]
    assert second["ece"] == pytest.approx(first["ece"], abs=1e-3)
    assert read_features(tmp_path / "other.NPZ").classes[0] == "ant"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: {"text": a["text"].T}, "a row a class"),
        (lambda a: {"label": a["label"] + 1}, "labels run from 0 to 5"),
        (lambda a: {"label": a["label"][1:]}, "each of 120 images"),
        (lambda a: {"label": a["label"] / 3}, "whole numbers"),
        (lambda a: {"image": a["image"][0]}, "must be a matrix"),
        (lambda a: {"classes": a["classes"][1:]}, "5 names for 6 rows"),
        (lambda a: {"classes": np.array(a["classes"], dtype=object)}, "pickle"),
        (lambda a: {"logit_scale": -1}, "must be positive"),
    ],
)
def test_a_bad_archive_is_refused_with_the_cause(arrays, tmp_path, change, cause):
    np.savez(tmp_path / "bad.npz", **{**arrays, **change(arrays)})
    with pytest.raises(ValueError, match=f"bad.npz.*{cause}"):
        read_features(tmp_path / "bad.npz")


def test_safetensors_from_another_program_are_read(arrays, tmp_path):
    tensors = {"image": arrays["image"].bfloat16(), "label": arrays["label"]}
    safetensors.torch.save_file(tensors, tmp_path / "theirs.safetensors")
    features = read_features(tmp_path / "theirs.safetensors")
    assert torch.equal(features.image, tensors["image"].float())
    assert torch.equal(features.label, arrays["label"])
    with pytest.raises(ValueError, match="not a folder or a"):
        read_features(tmp_path / "photo.jpg")


def test_cut_off_files_and_saved_caches_are_refused(archive, arrays, tmp_path):
    for whole in (archive, VERSION_1):
        cut = tmp_path / f"cut{whole.suffix}"
        cut.write_bytes(whole.read_bytes()[:-9])
        with pytest.raises(ValueError, match=cut.name):
            read_features(cut)
    fastta.TdaCache(arrays["text"]).save(tmp_path / "cache.safetensors")
    with pytest.raises(ValueError, match="not features"):
        read_features(tmp_path / "cache.safetensors")


def test_a_file_of_format_version_2_is_read():
    features = read_features(VERSION_1.with_name("features-v2.safetensors"))
    assert torch.equal(features.image, read_features(VERSION_1).image)
    assert features.aux.tolist() == [[0, 1], [2, 3], [4, 5], [6, 7]]
