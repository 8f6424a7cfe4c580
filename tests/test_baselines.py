"""DOTA and OnZeta."""

import pytest
import torch

from fastta.evaluation.metrics import accuracy
from fastta.methods.dota import DOTA_VALUES, Dota
from fastta.methods.onzeta import OnZeta
from fastta.sources.features import read_features
from tests.gaussian.cases import stream

MAKERS = [Dota, lambda text: OnZeta(text, length=70)]


def test_dota_equals_its_update_rules_written_out():
    text, features, _ = stream(100, 4, 9)
    logits = Dota(text).step(features)

    identity = torch.eye(9, dtype=torch.float64)
    counts, means = torch.ones(4).double(), torch.full((4, 9), 0.001).double()
    covariances = 0.002 * identity.expand(4, 9, 9)
    for step, feature in enumerate(features.double()):
        if step % 32 == 0:
            precision = torch.linalg.inv(0.9999 * covariances.mean(0) + 1e-4 * identity)
        z = 100 * text.double() @ feature
        scores = means @ precision @ feature - (means @ precision * means).sum(1) / 2
        expected = z + min(0.02 * counts.mean(), 0.3) * scores
        torch.testing.assert_close(logits[step], expected.float(), rtol=0, atol=2e-3)

        rates, away = z.softmax(0) / (counts + z.softmax(0)), feature - means
        covariances = covariances.lerp(away[:, :, None] * away[:, None], rates[:, None, None])
        means, counts = means + rates[:, None] * away, counts + z.softmax(0)


@pytest.mark.parametrize("make", MAKERS)
def test_batches_and_unusable_features_change_nothing(make):
    text, features, _ = stream(70)
    baseline = make(text)
    first, bad, rest = map(baseline.step, (features[:20], torch.zeros(1, 24), features[20:]))
    assert bad.isnan().all()
    torch.testing.assert_close(
        torch.cat([first, rest]), make(text).step(features), rtol=0, atol=0.01
    )


def test_accuracy_on_dtd_matches_an_independent_implementation(shared):
    data = read_features(shared / "streams" / "dtd.npz")
    dota, onzeta = Dota(data.text, **DOTA_VALUES["dtd"]), OnZeta(data.text, length=len(data.label))
    assert accuracy(dota.step(data.image), data.label) == pytest.approx(48.05, abs=0.15)
    assert accuracy(onzeta.step(data.image), data.label) == pytest.approx(47.10, abs=0.3)
