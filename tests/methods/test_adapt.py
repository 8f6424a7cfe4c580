"""ADAPT, against banks that are lists and a covariance that is inverted afresh."""

import pytest
import torch

import fastta
from fastta.evaluation.metrics import accuracy
from fastta.io.features import read_features
from fastta.methods.baselines.adapt import Adapt, TransductiveAdapt
from tests.methods.gaussian.cases import stream

BANK_SIZE, TEMPERATURE = 3, 20
OPTIONS = {"bank_size": BANK_SIZE, "temperature": TEMPERATURE}


class Plain:
    def __init__(self, text, features):
        self.text, self.x = text.double(), features.double()
        self.z = 100 * self.x @ self.text.T
        self.p, self.labels = self.z.softmax(1), self.z.argmax(1).tolist()
        self.means, self.banks = self.text.clone(), [[] for _ in text]

    def admit(self, image):
        bank = self.banks[self.labels[image]]
        bank.append(image)
        bank.sort(key=lambda i: torch.special.entr(self.p[i]).sum())
        del bank[BANK_SIZE:]
        return image in bank

    def move_mean(self, label, others):
        images = self.banks[label] + others
        mean = self.p[images, label] @ self.x[images] / self.p[images, label].sum()
        self.means[label] = 0.9 * mean + 0.1 * self.text[label]

    def logits(self, image, voter):
        away = torch.cat([self.x[bank] - self.means[k] for k, bank in enumerate(self.banks)])
        count, width = away.shape
        identity = torch.eye(width).double()
        sigma = away.T.cov() if count > 1 else identity
        precision = width * ((count - 1) * sigma + sigma.trace() * identity).inverse()
        gaps = self.x[image] - self.means
        log_posterior = (-(gaps @ precision * gaps).sum(1) / 2).log_softmax(0)
        votes = [
            self.p[bank, k] @ self.x[bank] @ self.x[voter] for k, bank in enumerate(self.banks)
        ]
        total = log_posterior + TEMPERATURE / (2 * count) * torch.stack(votes)
        return (self.z[image] * ((total - total.max()) / TEMPERATURE).exp()).float()


def test_the_stream_form_equals_its_rules_written_out():
    text, features, _ = stream(90)
    plain, admitted = Plain(text, features), []
    for image, actual in enumerate(Adapt(text, **OPTIONS).step(features)):
        if plain.admit(image):
            plain.move_mean(plain.labels[image], [image])
            admitted.append(image)
        torch.testing.assert_close(actual, plain.logits(image, admitted[-1]), rtol=1e-3, atol=1e-4)
    assert sum(map(len, plain.banks)) < len(admitted) < 90  # some were replaced, some refused


@pytest.mark.parametrize("count", [5, 90])  # five images leave some banks empty
def test_the_whole_set_form_equals_its_rules_written_out(count):
    text, features, _ = stream(count)
    plain, images = Plain(text, features), list(range(count))
    for image in images:
        plain.admit(image)
    for label in set(plain.labels):
        plain.move_mean(label, images)
    expected = torch.stack([plain.logits(image, image) for image in images])
    actual = TransductiveAdapt(text, **OPTIONS).step(features)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("make", [Adapt, TransductiveAdapt])
@pytest.mark.parametrize("rows", [[0], [0, 1], [0] * 40])
def test_it_takes_few_or_equal_images(make, rows):
    text, features, _ = stream(2)
    assert make(text).step(features[rows]).isfinite().all()


def test_its_accuracy_is_that_of_the_authors_code(shared):
    data = read_features(shared / "streams" / "dtd.npz")
    online = Adapt(data.text, temperature=60).step(data.image[:900])
    assert accuracy(online, data.label[:900]) == pytest.approx(47.89, abs=0.15)

    (row,) = fastta.evaluate(f"dtd={shared}/streams/dtd.npz", "adapt-transductive", seeds=1).rows
    assert row["options"]["temperature"] == 60
    assert row["top1"] == pytest.approx(50.77, abs=0.15)
