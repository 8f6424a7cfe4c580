"""opinions and fuse_opinions, against their definitions."""

import functools
import math

import pytest
import torch
from torch.testing import assert_close

from fastta import ops
from tests.ops import evidence_oracle
from tests.ops.evidence_cases import cosines_of, every_fusion, every_kind


def opinion_of(evidence):
    total = evidence.sum(-1) + evidence.shape[-1]
    return evidence / total[..., None], evidence.shape[-1] / total


def dempster(first, second):
    """Definition 2 of the paper. The agreement 1 - F is summed, where subtracting would cancel."""
    (b1, u1), (b2, u2) = first, second
    belief, uncertainty = b1 * b2 + u1 * b2 + u2 * b1, u1 * u2
    agreement = belief.sum() + uncertainty
    conflict = torch.outer(b1, b2).fill_diagonal_(0).sum()
    assert_close(agreement, 1 - conflict)
    return belief / agreement, uncertainty / agreement


def assert_same_opinion(opinion, expected):
    for part, exact in zip(opinion, expected, strict=True):
        assert part.dtype == torch.float32
        assert_close(part.cpu().double(), exact.cpu().double(), rtol=1e-4, atol=1e-30)


@every_kind
@pytest.mark.parametrize("classes", [2, 37])
@pytest.mark.parametrize("lead", [0, 0.05, 0.3, 1.1])
def test_opinions_agree_with_the_oracle(device, evidence, classes, lead):
    cosines = cosines_of(3, classes, lead=lead) - 0.4
    options = {"evidence": evidence, "strength": 3, "logit_scale": 90}
    expected = opinion_of(evidence_oracle.evidence_of(cosines, **options))
    assert_same_opinion(ops.opinions(cosines.to(device), **options), expected)


@every_kind
def test_classes_that_tie_get_the_same_belief(device, evidence):
    cosines = cosines_of(50, 40, lead=0.2)
    cosines[:, 38] = cosines[:, 1]
    belief, _ = ops.opinions(cosines.to(device), evidence=evidence)
    assert torch.equal(belief[:, 1], belief[:, 38])


@every_kind
@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_cosine_that_is_not_finite_spoils_its_own_opinion_only(device, evidence, bad):
    cosines = cosines_of(3, 19)
    cosines[1, 4] = bad
    belief, uncertainty = ops.opinions(cosines.to(device), evidence=evidence)
    assert uncertainty.isnan().tolist() == [False, True, False]
    assert belief.isnan().sum(1).tolist() == [0, 19, 0]


@every_kind
@pytest.mark.parametrize(("views", "lead"), [(1, 0.04), (2, 0.04), (7, 0), (64, 0.01), (64, 0.3)])
def test_dempsters_rule_is_definition_2_pair_by_pair(device, evidence, views, lead):
    given = evidence_oracle.evidence_of(cosines_of(views, 11, lead=lead), evidence=evidence).float()
    expected = functools.reduce(dempster, map(opinion_of, given.double()))
    assert_same_opinion(ops.fuse_opinions(given.to(device), fusion="dst"), expected)


def test_the_average_weighs_each_belief_by_the_other_uncertainty(device):
    given = evidence_oracle.evidence_of(cosines_of(2, 11))
    (b1, u1), (b2, u2) = map(opinion_of, given)
    expected = (u2 * b1 + u1 * b2) / (u1 + u2), 2 * u1 * u2 / (u1 + u2)
    assert_same_opinion(ops.fuse_opinions(given.to(device)), expected)


@every_fusion
def test_no_evidence_is_complete_uncertainty(device, fusion):
    opinion = ops.fuse_opinions(torch.zeros(4, 5, device=device), fusion=fusion)
    assert_same_opinion(opinion, (torch.zeros(5), torch.tensor(1.0)))


@every_fusion
def test_any_leading_axes_are_separate_opinions(device, fusion):
    values = cosines_of(2, 3, 4, 9).to(device)
    for operation in (ops.opinions, functools.partial(ops.fuse_opinions, fusion=fusion)):
        belief, uncertainty = operation(values)
        assert_same_opinion((belief[1, 2], uncertainty[1, 2]), operation(values[1, 2]))
        assert operation(values[:0])[1].shape == (0, *uncertainty.shape[1:])
    assert ops.opinions(values[0, 0, 0])[1].shape == ()


@every_fusion
def test_opinions_are_differentiable(device, fusion):
    def fused_uncertainty(cosines):
        belief, uncertainty = ops.opinions(cosines, strength=1)
        return ops.fuse_opinions(6 * belief / uncertainty[:, None], fusion=fusion)[1]

    cosines = cosines_of(3, 6).to(device).requires_grad_()
    (gradient,) = torch.autograd.grad(fused_uncertainty(cosines), cosines)
    step = 1e-4 * gradient.sign()
    with torch.no_grad():
        change = fused_uncertainty(cosines + step) - fused_uncertainty(cosines - step)
    assert_close(change, 2 * (gradient * step).sum(), rtol=1e-2, atol=0)
