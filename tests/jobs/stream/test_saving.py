"""Saving and loading a Classifier."""

import shutil

import numpy as np
import pytest
import torch

import fastta
from fastta.demo import CLASSES, MODEL
from tests.jobs.stream.conftest import assert_same_state, probabilities, toy


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("rose", {"views": np.int64(3), "seed": 7, "batch_size": np.int64(5)}),
        ("rose-paper", {"templates": "imagenet-7"}),
        ("gaussian", {"classes": {name: [f"a drawn {name}"] for name in CLASSES}}),
        ("rta", {"views": 3, "episodic": False, "fusion": "dst", "prompt": "a shape:"}),
        ("tpt", {"views": 3, "episodic": False}),
        ("zero-shot", {}),
        (fastta.TdaCache, {"views": 2}),
    ],
)
def test_loading_and_going_on_gives_the_same_bits(pictures, tmp_path, method, options):
    classifier = toy(method, **options)
    classifier.min_similarity = np.median([p.similarity for p in classifier.classify(pictures[:7])])
    if classifier.cache is not None:
        classifier.teach(pictures[:2], [0, 1])
    classifier.save(tmp_path / "state")
    loaded = fastta.load(tmp_path / "state", device="cpu")
    assert loaded.min_similarity == classifier.min_similarity
    later = pictures[7:14]
    assert torch.equal(probabilities(loaded, later), probabilities(classifier, later))
    assert_same_state(loaded, classifier)


def test_a_coop_checkpoint_is_not_needed_again(pictures, tmp_path):
    width = toy("rta")._record().tensors["tuner.start"].shape[1]
    context = 0.02 * torch.randn(6, width, generator=torch.Generator().manual_seed(0))
    torch.save({"state_dict": {"ctx": context}}, tmp_path / "coop.pth")
    classifier = toy("rta", views=2, context=tmp_path / "coop.pth")
    classifier.save(tmp_path / "state")
    (tmp_path / "coop.pth").unlink()
    loaded = fastta.load(tmp_path / "state", device="cpu")
    assert torch.equal(probabilities(loaded, pictures[:3]), probabilities(classifier, pictures[:3]))


def test_the_model_is_found_from_another_folder_or_where_it_has_moved(tmp_path, monkeypatch):
    shutil.copytree(MODEL.removeprefix("local-dir:"), tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    fastta.Classifier(CLASSES, model="local-dir:model").save("state")
    monkeypatch.chdir(tmp_path.parent)
    assert fastta.load(tmp_path / "state").classes == CLASSES
    shutil.rmtree(tmp_path / "model")
    assert fastta.Classifier.load(tmp_path / "state", model=MODEL).classes == CLASSES


def test_a_file_for_another_model_or_for_a_bare_cache_is_refused(tmp_path):
    classifier = toy()
    classifier.save(tmp_path / "state")
    with pytest.raises(ValueError, match="made with another model"):
        fastta.Classifier.load(tmp_path / "state", pretrained="random")
    classifier.cache.save(tmp_path / "cache")
    with pytest.raises(ValueError, match="no stream's state: it holds 'rose'"):
        fastta.Classifier.load(tmp_path / "cache")


@pytest.mark.cuda
def test_a_file_moves_between_cpu_and_gpu(pictures, tmp_path):
    classifier = toy("rta", views=2, episodic=False)
    list(classifier.classify(pictures[:4]))
    classifier.save(tmp_path / "state")
    fastta.load(tmp_path / "state", device="cuda").save(tmp_path / "state")
    assert_same_state(fastta.load(tmp_path / "state", device="cpu"), classifier)
