import pytest
import torch

import fastta
from fastta import Collection
from fastta.methods.joint.remembered import UNLABELLED


@pytest.fixture
def collection(sample):
    """Images 0 to 199 under misleading names. It remembers 199 to 299, the first 40 with labels."""
    text, features, aux, labels = sample
    given = labels[199:].masked_fill(torch.arange(101) >= 40, UNLABELLED)
    earlier = features[199:].half(), aux[199:].half(), given
    return Collection(features[:200], text.roll(1, 0), aux=aux[:200], _remembered=earlier)


def test_remembered_labels_teach_and_their_points_stay_hidden(sample, collection):
    assert (len(collection), collection.taught) == (200, {})
    assert (collection.logits.argmax(1) == sample[3][:200]).float().mean() > 0.95
    assert sorted(collection.suggest(999)) == list(range(199))
    assert len(collection.neighbours(0, 999)) == 199


def test_an_images_own_label_replaces_the_remembered_one(sample, collection):
    point = collection._points.of_image[199]
    for label in (int(sample[3][199]), -1):
        table = collection._point_table()
        assert table.probabilities.shape == (300, 7)
        assert (table.labels != UNLABELLED).sum() == 40
        assert table.labels[point] == label
        assert table.probabilities[point, label] == 1
        collection.teach(199, None)


def test_remembered_labels_are_saved_and_follow_their_classes(sample, collection, tmp_path):
    collection.save(tmp_path / "saved")
    assert torch.equal(fastta.load(tmp_path / "saved").logits, collection.logits)
    collection.set_classes(sample[0].roll(1, 0).flip(0), [5, 4, 3, 2, 1, 0])
    assert (collection.logits.argmax(1) == 5 - sample[3][:200]).float().mean() > 0.95
