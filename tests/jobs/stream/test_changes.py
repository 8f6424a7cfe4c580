"""Changing one's mind, about a label or about the classes, loses nothing."""

import pickle

import pytest
import torch

import fastta
from fastta.demo import CLASSES, draw_pictures
from tests.jobs.stream.conftest import assert_same_state, probabilities, toy

CACHED = [("rose", {}), ("rose-paper", {}), ("tda", {}), ("gaussian", {}), ("rta", {"views": 2})]
MISTYPED = ["cricle", *CLASSES[1:]]


def counts(classifier):
    return classifier.cache.state_dict()["examples.counts"].tolist()


def resumed(classifier):
    return pickle.loads(pickle.dumps(classifier))


@pytest.mark.parametrize(("method", "options"), CACHED)
def test_an_image_that_is_taught_again_counts_once(pictures, method, options):
    classifier = toy(method, **options)
    classifier.teach(pictures[:3], [0, 1, 1])
    classifier.teach([pictures[2], pictures[0], pictures[2]], [3, 0, 2])
    assert counts(classifier)[:4] == [1, 1, 1, 0]
    state = classifier.cache.state_dict()
    by_class = state["examples.features"][state["examples.labels"].argsort()]
    torch.testing.assert_close(state["examples.sums"][:3], by_class)
    assert next(classifier.classify(pictures[2:3])).index == 2


def test_an_example_that_is_only_in_the_sums_is_replaced_too(pictures, monkeypatch):
    monkeypatch.setattr("fastta.methods.cache.examples.MOST_EXAMPLES", 2)
    corrected, direct = toy(), toy()
    corrected.teach(pictures[:5], 0)
    corrected.teach(pictures[:2], [1, 0])
    direct.teach(pictures[:5], [1, 0, 0, 0, 0])
    assert counts(corrected) == counts(direct)
    torch.testing.assert_close(
        *(c.cache.state_dict()["examples.sums"] for c in (corrected, direct))
    )


def test_a_method_of_ones_own_is_not_told_the_same_label_twice(pictures):
    told = []

    class Listener:
        def __init__(self, text):
            self.step = lambda features: features @ text.T

        def teach(self, features, labels):
            told.append(list(labels))

    classifier = toy(Listener)
    for labels in ([0, 1], [0, 1], [0, 2]):
        classifier.teach(pictures[:2], labels)
    assert told == [[0, 1], [2]]


@pytest.mark.parametrize(("method", "options"), CACHED)
def test_a_class_that_comes_back_has_what_it_learned(pictures, method, options):
    classifier = toy(method, **options)
    probabilities(classifier, draw_pictures(64)[0])
    classifier.teach(pictures[:4], [0, 0, 1, 2])
    before = classifier.cache.state_dict()
    assert classifier.cache.stats()["entries"][0] > 0

    classifier.set_classes(MISTYPED)
    assert counts(classifier)[0] == 0
    classifier = resumed(classifier)
    classifier.set_classes([CLASSES[0].upper(), *CLASSES[1:]])
    after = classifier.cache.state_dict()
    learned = [name for name in before if name.startswith(("slots", "examples", "sums", "head"))]
    torch.testing.assert_close({n: after[n] for n in learned}, {n: before[n] for n in learned})
    assert [(p.index, p.confidence) for p in classifier.classify(pictures[:1])] == [(0, 1)]


def test_a_label_given_while_a_class_was_away_stands(pictures):
    classifier = toy("gaussian")
    classifier.teach(pictures[:3], 0)
    classifier.set_classes(MISTYPED)
    classifier.teach(pictures[1], 1)
    classifier.set_classes(CLASSES)
    assert counts(classifier)[:2] == [2, 1]
    assert [p.index for p in classifier.classify(pictures[:3])] == [0, 1, 0]
    kept = classifier.cache.state_dict()["examples.features"]
    torch.testing.assert_close(kept, classifier.encode(pictures[:3]).features[[0, 2, 1]])


def test_only_so_many_classes_are_set_aside_and_reset_forgets_them(pictures, monkeypatch):
    monkeypatch.setattr("fastta.jobs.stream.set_aside.MOST_EARLIER", 1)
    classifier = toy("gaussian", ["cat", "dog"])
    classifier.teach(pictures[0], "dog")
    for name in ("fox", "owl", "elk"):
        classifier.set_classes(["cat", name])
    assert [each["key"] for each in classifier._record().settings["set_aside"]] == ["fox", "owl"]
    classifier.reset()
    assert_same_state(classifier, toy("gaussian", ["cat", "elk"]))


@pytest.mark.parametrize("method", ["gaussian", "zero-shot"])
def test_a_calibrated_threshold_follows_the_classes_and_the_templates(pictures, method, tmp_path):
    classifier = toy(method)
    first = classifier.calibrate(pictures)
    classifier.save(tmp_path / "state")
    classifier = fastta.load(tmp_path / "state")

    classifier.set_classes(CLASSES, templates=["{}"])
    expected = toy(method, templates=["{}"]).calibrate(pictures)
    assert classifier.min_similarity == pytest.approx(expected, abs=1e-5) != first

    best = [p.index for p in toy("zero-shot", templates=["{}"]).classify(pictures)]
    belong = [picture for picture, index in zip(pictures, best, strict=True) if index < 6]
    classifier.set_classes(CLASSES[:6])
    expected = toy(method, CLASSES[:6], templates=["{}"]).calibrate(belong)
    assert classifier.min_similarity == pytest.approx(expected, abs=1e-5)

    classifier.min_similarity = 0.1
    classifier.set_classes(CLASSES)
    assert classifier.min_similarity == 0.1
