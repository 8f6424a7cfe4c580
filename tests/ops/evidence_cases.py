"""Cosines for the tests of the evidential operations, and the tolerance they are held to."""

import pytest
import torch

from fastta import ops
from fastta.methods.rta.evidence import EVIDENCE_KINDS, FUSIONS

every_kind = pytest.mark.parametrize("evidence", EVIDENCE_KINDS)
every_fusion = pytest.mark.parametrize("fusion", FUSIONS)


def cosines_of(*shape, spread=0.02, lead=0.04):
    """Like CLIP's: about 0.22, with class 1 ahead by `lead`."""
    cosines = 0.22 + spread * torch.randn(shape, generator=torch.Generator().manual_seed(0))
    cosines[..., 1] += lead
    return cosines


def loss_and_gradient(cosines, loss_of=ops.ree_loss, **options):
    leaf = cosines.detach().requires_grad_()
    loss = loss_of(leaf, **options)
    return loss.detach().cpu(), torch.autograd.grad(loss.sum(), leaf)[0].cpu()


def assert_accurate(result, exact, tolerance=1e-4):
    (loss, gradient), (exact_loss, exact_gradient) = result, exact
    assert abs(loss.item() - exact_loss) <= tolerance * exact_loss + 1e-30
    assert (gradient - exact_gradient).abs().max() <= tolerance * exact_gradient.abs().max() + 1e-30
