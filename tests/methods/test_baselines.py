"""DOTA, OnZeta, BCA, TransCLIP and StatA."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

from fastta.evaluation.metrics import accuracy
from fastta.io.features import read_features
from fastta.methods.baselines.bca import Bca
from fastta.methods.baselines.dota import DOTA_VALUES, Dota
from fastta.methods.baselines.onzeta import OnZeta
from fastta.methods.baselines.transductive import StatA, TransClip
from tests.methods.gaussian.cases import stream

MAKERS = [Dota, Bca, lambda text: OnZeta(text, length=70)]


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


def test_bca_equals_its_update_rules_written_out():
    text, features, _ = stream(100, 4, 9)
    options = {"centre_weight": 200, "centre_threshold": 0.5, "prior_weight": 1}
    logits = Bca(text, logit_scale=40, **options).step(features)

    centres, priors = text.double().clone(), torch.eye(4).double()
    centre_counts, prior_counts = [200] * 4, [1] * 4
    for step, feature in enumerate(features.double()):
        posterior = (40 * centres @ feature).softmax(0) @ priors
        torch.testing.assert_close(logits[step].exp(), posterior.float(), rtol=0, atol=1e-4)
        k = posterior.argmax()
        if posterior[k] > 0.5:
            mean = (centre_counts[k] * centres[k] + feature) / (centre_counts[k] + 1)
            centres[k], centre_counts[k] = mean / mean.norm(), centre_counts[k] + 1
        if posterior[k] > 0.65:
            priors[k] = (prior_counts[k] * priors[k] + posterior) / (prior_counts[k] + 1)
            prior_counts[k] += 1
    assert 4 < sum(prior_counts) < sum(centre_counts) - 796 < 104  # each threshold had its say


def plain_transduction(text, x, anchored):
    """TransCLIP, or with `anchored` StatA, with a dense graph and every deviation formed."""
    prior = (100 * x @ text.T).softmax(1)
    near = (x @ x.T).fill_diagonal_(-1).topk(3)
    graph = torch.zeros(len(x), len(x)).double().scatter(1, near.indices, near.values.clamp(min=0))

    def spread(z, means):
        return (z[..., None] * (x[:, None] - means).square()).sum(0)

    z, anchor = prior, spread(prior, text).sum(0) / len(x)
    surest = prior * (prior >= prior.topk(8, dim=0).values[-1])
    means = text if anchored else F.normalize(surest.T @ x, eps=0)
    deviations = (anchor if anchored else torch.tensor(1 / x.shape[1])).sqrt()
    for _ in range(11):
        likelihood = torch.distributions.Normal(means, deviations).log_prob(x[:, None]).sum(2)
        for _ in range(5):
            z = (prior.log() + likelihood / 50 + (graph + graph.T) @ z / 6).softmax(1)
        means = F.normalize(z.T @ x, eps=0)
        deviations = (spread(z, means).sum(0) / len(x)).sqrt()
        if anchored:
            beta = 1 - 1 / (1 + F.one_hot(z.argmax(1), len(text)).sum(0)[:, None])
            means = F.normalize(beta * means + (1 - beta) * text)
            own, anchors = spread(z, means) / z.sum(0)[:, None], anchor + (text - means).square()
            deviations = (beta * own + (1 - beta) * anchors).sqrt()
    return z


@pytest.mark.parametrize("make", [TransClip, StatA])
def test_a_whole_set_rival_equals_its_rules_written_out(make):
    generator = torch.Generator().manual_seed(0)
    rows = F.normalize(3 + torch.randn(85, 64, generator=generator).double())
    text, features = rows[:5], rows[5:]
    actual = make(text).step(features).exp()
    expected = plain_transduction(text, features, anchored=make is StatA).float()
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-4)
    assert (actual - (100 * features @ text.T).softmax(1)).abs().max() > 0.1


@pytest.mark.parametrize("make", [TransClip, StatA])
@pytest.mark.parametrize("rows", [[0], [0, 1], [0] * 9])
def test_a_whole_set_rival_takes_few_or_equal_images(make, rows):
    text, features, _ = stream(2, 4, 9)
    assert make(text, text_scale=1000).step(features[rows]).isfinite().all()


@pytest.mark.parametrize(
    ("make", "top1"),
    [(TransClip, 52.0), (partial(TransClip, start="text"), 48.42), (StatA, 41.67)],
)
def test_a_whole_set_rival_on_real_features(shared, make, top1):
    data = read_features(shared / "siglip" / "eurosat.npz")
    assert accuracy(make(data.text).step(data.image), data.label) == pytest.approx(top1, abs=0.3)
