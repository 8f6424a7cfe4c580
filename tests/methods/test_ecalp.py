"""ECALP, against a dense graph that is built afresh for each image."""

import pytest
import torch
import torch.nn.functional as F

from fastta.evaluation.metrics import accuracy
from fastta.io.features import read_features
from fastta.methods.baselines.ecalp import Ecalp
from tests.methods.gaussian.cases import stream


def strongest(likenesses, count):
    """The tenth power of each row's highest, the earlier among equals, and zeros elsewhere."""
    places = likenesses.argsort(dim=1, descending=True, stable=True).argsort(1)
    return likenesses**10 * (places < count)


def plain_ecalp(text, features):
    classes = len(text)
    one_way = F.normalize(features * text.var(0)) @ features.T
    likenesses = one_way.triu() + one_way.triu(1).T  # the older image of a pair is emphasised
    carried = text.new_zeros(0, classes)
    for new in range(len(features)):
        images = [*range(new + 1), new]
        to_texts = strongest(features[images] @ text.T, 3)
        to_images = strongest(likenesses[images][:, images], 8)
        graph = F.pad(torch.cat([to_texts, to_images], 1), (0, 0, classes, 0))
        graph = graph + graph.T
        roots = graph.sum(1).sqrt() + 1e-6
        graph = graph / roots / roots[:, None]

        scores = F.pad(carried, (0, 0, 0, 2))
        for _ in range(3):
            scores = graph[classes:] @ torch.cat([torch.eye(classes), scores])
        carried = (scores * F.one_hot(scores.argmax(1), classes))[:-1] / 5
        yield 10_000 * scores[-1]


def test_it_equals_its_rules_written_out():
    text, features, _ = stream(60)
    expected = torch.stack(list(plain_ecalp(text.double(), features.double())))
    torch.testing.assert_close(Ecalp(text).step(features), expected.float(), rtol=1e-3, atol=1e-12)


def test_it_takes_two_classes_and_copies_of_one_image():
    text, features, _ = stream(1, classes=2)
    assert Ecalp(text).step(features.expand(12, -1)).isfinite().all()


def test_its_accuracy_is_that_of_the_authors_code(shared):
    data = read_features(shared / "siglip" / "clothing.npz")
    assert accuracy(Ecalp(data.text).step(data.image), data.label) == pytest.approx(89.1, abs=0.25)
