"""ree_loss computes what the method defines, in every regime."""

import functools
import math

import pytest
import torch

from fastta import ops
from fastta.methods.rta import evidence as reference
from tests.ops import evidence_oracle
from tests.ops.evidence_cases import (
    assert_accurate,
    cosines_of,
    every_fusion,
    every_kind,
    loss_and_gradient,
)

REGIMES = {
    "typical": cosines_of(6, 100),
    "two classes": cosines_of(4, 2),
    "one view": cosines_of(1, 37),
    "nearly uniform": cosines_of(8, 131, spread=1e-3, lead=0),
    "a tie for the top": cosines_of(5, 9).index_fill(1, torch.tensor([2, 7]), 0.35),
    "p rounds to 1": cosines_of(3, 37, lead=0.3),
    "the other classes underflow": cosines_of(3, 21, lead=1.5) - 0.9,
    "a loss near 1e-25": cosines_of(12, 20, lead=0.2),
    "64 confident views": cosines_of(64, 7, lead=0.3),
    "64 confident views that disagree": cosines_of(64, 7, lead=0) + 0.3 * torch.eye(7)[[1, 4] * 32],
}


@functools.cache
def exact(regime, fusion, evidence):
    return evidence_oracle.loss_and_gradient(REGIMES[regime], fusion=fusion, evidence=evidence)


@every_kind
@every_fusion
@pytest.mark.parametrize("regime", REGIMES)
def test_agrees_with_the_oracle(device, regime, fusion, evidence):
    result = loss_and_gradient(REGIMES[regime].to(device), fusion=fusion, keep=1, evidence=evidence)
    assert_accurate(result, exact(regime, fusion, evidence))


def test_the_hard_regimes_defeat_the_plain_formulas():
    assert REGIMES["p rounds to 1"].mul(100).softmax(1).max() == 1
    evidence = reference.evidence_of(REGIMES["64 confident views that disagree"], "odds", 10, 100)
    assert torch.log1p(evidence / 7).sum(0).expm1().isinf().any()
    assert exact("64 confident views that disagree", "dst", "odds")[0] > 1e-3
    assert 1e-28 < exact("a loss near 1e-25", "dst", "odds")[0] < 1e-20


@every_fusion
@pytest.mark.parametrize(("strength", "logit_scale"), [(0.001, 100), (0.3, 14), (1000, 1000)])
def test_strength_and_scale_agree_with_the_oracle(device, fusion, strength, logit_scale):
    cosines = cosines_of(3, 11, lead=0.01)
    for evidence in ("odds", "logit"):
        options = {"evidence": evidence, "strength": strength, "logit_scale": logit_scale}
        assert_accurate(
            loss_and_gradient(cosines.to(device), fusion=fusion, keep=1, **options),
            evidence_oracle.loss_and_gradient(cosines, fusion=fusion, **options),
        )


@every_kind
@every_fusion
@pytest.mark.parametrize("keep", [0.1, 0.9])
def test_imagenet_size_agrees_with_the_reference_in_float64(device, fusion, keep, evidence):
    cosines, options = cosines_of(64, 1000), {"fusion": fusion, "keep": keep, "evidence": evidence}
    assert_accurate(
        loss_and_gradient(cosines.to(device), **options),
        loss_and_gradient(cosines.double(), reference.ree_loss, **options),
    )


@every_kind
@every_fusion
def test_the_reference_keeps_two_digits_on_a_device_without_float64(fusion, evidence):
    for regime in REGIMES:
        options = {"fusion": fusion, "keep": 1, "evidence": evidence}
        result = loss_and_gradient(REGIMES[regime], reference.ree_loss, **options)
        assert_accurate(result, exact(regime, fusion, evidence), tolerance=1e-2)


@every_kind
@every_fusion
def test_is_the_expected_entropy_of_the_dirichlet(device, fusion, evidence):
    cosines, draws = cosines_of(3, 5), 100_000
    by_view = reference.evidence_of(cosines.double(), evidence, 0.5, 10)
    fused = by_view.mean(0) if fusion == "avg" else 5 * ((1 + by_view / 5).prod(0) - 1)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        entropies = torch.special.entr(
            torch.distributions.Dirichlet(fused + 1).sample([draws])
        ).sum(1)

    options = {"evidence": evidence, "strength": 0.5, "logit_scale": 10}
    loss = ops.ree_loss(cosines.to(device), fusion=fusion, keep=1, **options)
    assert abs(loss.item() - entropies.mean()) < 4 * entropies.std() / math.sqrt(draws)


@every_kind
@pytest.mark.parametrize(
    ("views", "keep", "count"),
    [(64, 0.1, 6), (64, 0.9, 57), (5, 0.1, 1), (3, 0, 1), (100, 0.29, 29)],
)
def test_only_the_most_certain_views_count(device, evidence, views, keep, count):
    cosines = cosines_of(views, 6)
    totals = reference.evidence_of(cosines.double(), evidence, 10, 100).sum(1)
    kept = totals.topk(count).indices

    loss, gradient = loss_and_gradient(cosines.to(device), keep=keep, evidence=evidence)
    assert gradient.any(1).nonzero()[:, 0].tolist() == sorted(kept.tolist())
    alone = evidence_oracle.loss_and_gradient(cosines[kept], evidence=evidence)
    assert_accurate((loss, gradient[kept]), alone)


def test_the_first_of_equal_views_are_kept(device):
    cosines = cosines_of(1, 30).repeat(10, 1)
    cosines[7, 1] += 0.1
    _, gradient = loss_and_gradient(cosines.to(device), keep=0.3)
    assert gradient.any(1).nonzero()[:, 0].tolist() == [0, 1, 7]


@every_kind
@every_fusion
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_cosine_that_is_not_finite_spoils_its_own_image_only(device, fusion, evidence, bad):
    cosines, options = cosines_of(3, 10, 19), {"fusion": fusion, "evidence": evidence}
    clean, clean_gradient = loss_and_gradient(cosines.to(device), **options)
    cosines[1, 8, 5] = bad
    loss, gradient = loss_and_gradient(cosines.to(device), **options)
    assert loss[1].isnan()
    assert gradient[1].isnan().any()
    assert torch.equal(loss[::2], clean[::2])
    assert torch.equal(gradient[::2], clean_gradient[::2])
