"""Thresholds, examples and changing classes, through Classifier."""

import numpy as np
import pytest
import torch

from fastta.demo import CLASSES, draw_pictures
from tests.jobs.stream.conftest import assert_same_state, probabilities, toy

CACHED = [("rose", {}), ("tda", {}), ("gaussian", {}), ("rta", {"views": 2})]


@pytest.mark.parametrize(("method", "options"), [*CACHED, ("zero-shot", {})])
def test_a_calibrated_threshold_withholds_images_of_no_class(method, options):
    pictures, labels = draw_pictures(240)
    inside = [picture for picture, label in zip(pictures, labels, strict=True) if label < 3]
    outside = [picture for picture, label in zip(pictures, labels, strict=True) if label >= 3]
    classifier = toy(method, CLASSES[:3], **options)
    assert classifier.calibrate(inside[:40]) == classifier.min_similarity

    predictions = list(classifier.classify(inside[40:] + outside[:12]))
    withheld = [p.label is None for p in predictions]
    assert withheld == [p.similarity < classifier.min_similarity for p in predictions]
    assert sum(withheld[:20]) <= 5
    assert sum(withheld[20:]) >= 8
    assert all(p.error is None and p.confidence for p in predictions)
    if classifier.cache is not None:
        assert classifier.cache.stats()["rejected"] == sum(withheld)
        assert sum(classifier.cache.stats()["entries"]) <= withheld.count(False)


@pytest.mark.parametrize(("method", "options"), CACHED)
def test_examples_teach_classes_whose_names_say_nothing(method, options):
    pictures, labels = draw_pictures(72)
    drawn = [(p, label) for p, label in zip(pictures, labels, strict=True) if label < 3]
    names = ["kind_one", "kind two", "kind three"]
    classifier = toy(method, names, **options)
    examples = [[picture for picture, label in drawn if label == i][:2] for i in range(3)]
    classifier.teach(examples[0], "Kind One")
    classifier.teach(examples[1] + examples[2], ["kind two", 1, 2, torch.tensor(2)])
    predictions = classifier.classify([picture for picture, _ in drawn])
    assert sum(p.index == label for p, (_, label) in zip(predictions, drawn, strict=True)) >= 16


def test_a_bad_example_is_named_and_nothing_is_taught(pictures):
    classifier = toy()
    with pytest.raises(ValueError, match="'unicorn' is not one of the classes"):
        classifier.teach(pictures[:2], [0, "unicorn"])
    with pytest.raises(ValueError, match="2 images but 1 labels"):
        classifier.teach(pictures[:2], [0])
    with pytest.raises(ValueError, match=r"missing\.jpg can't be read"):
        classifier.teach([pictures[0], "missing.jpg"], [0, 1])
    assert_same_state(classifier, toy())
    with pytest.raises(ValueError, match="zero-shot keeps no cache"):
        toy("zero-shot").teach(pictures[:1], [0])


@pytest.mark.parametrize(("method", "options"), CACHED)
def test_changing_the_classes_keeps_the_entries_of_those_that_stay(pictures, method, options):
    classifier = toy(method, CLASSES[:8], **options)
    list(classifier.classify(pictures))
    before = dict(zip(classifier.classes, classifier.cache.positions().tolist(), strict=True))
    names = [CLASSES[9], *reversed(CLASSES[1:8])]
    classifier.set_classes(names)
    added, *kept = classifier.cache.positions().tolist()
    assert (set(added), kept) == ({-1}, [before[name] for name in names[1:]])
    torch.testing.assert_close(classifier.cache.text, toy(method, names, **options).cache.text)
    assert all(p.label == names[p.index] for p in classifier.classify(pictures[:4]))


def test_a_refused_class_list_changes_nothing(pictures):
    classifier = toy()
    with pytest.raises(ValueError, match="tokens"):
        classifier.set_classes(["cat", "very " * 80 + "long"])
    assert torch.equal(probabilities(classifier, pictures), probabilities(toy(), pictures))


def test_reset_starts_again(pictures):
    classifier = toy("rta", views=2, episodic=False)
    first = probabilities(classifier, pictures[:4])
    classifier.reset()
    assert torch.equal(probabilities(classifier, pictures[:4]), first)


def test_one_label_may_be_a_numpy_index_and_a_folder_must_hold_examples(pictures, tmp_path):
    classifier = toy()
    classifier.teach(pictures[:2], np.int64(1))
    with pytest.raises(ValueError, match="there are no images in"):
        classifier.teach(tmp_path, "star")
    assert classifier.cache.state_dict()["examples.counts"].tolist()[:4] == [0, 2, 0, 0]
