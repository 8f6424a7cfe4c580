"""Cases small enough for the emulated GPU and the sanitizers."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from fastta.methods.joint.graph import Links
from fastta.methods.joint.kernels import KernelBackend
from fastta.methods.joint.mathematics import Evidence, TorchBackend
from fastta.methods.joint.settings import JointSettings

SHAPES = [(0, 3), (1, 2), (7, 67), (70, 5), (3, 530)]
CLOSE = {"rtol": 1e-4, "atol": 1e-5, "check_device": False}


def case(count, classes, device):
    """Logits, a bias, kept rows, an embedding, and links that leave the last row with none."""
    generator = torch.Generator().manual_seed(count)

    def normal(*shape):
        return torch.randn(*shape, generator=generator).to(device)

    rows = torch.randint(max(count - 1, 1), (3 * count,), generator=generator).to(device)
    links = Links.of(count, rows, rows.flip(0), normal(3 * count).abs())
    embedding = normalize(normal(count, 6))
    return 8 * normal(count, classes), normal(classes), normal(count) > -1, embedding, links


@pytest.mark.parametrize(("count", "classes"), SHAPES)
def test_the_kernels_agree_with_the_reference(device, count, classes):
    logits, bias, kept, embedding, links = case(count, classes, device)
    kernels, reference = KernelBackend(), TorchBackend()
    beliefs = reference.beliefs(logits, bias, 0.55, kept)
    assert_close(kernels.beliefs(logits, bias, 0.55, kept), beliefs, **CLOSE)
    assert_close(
        kernels.sizes(logits, bias, 1, kept), reference.sizes(logits, bias, 1, kept), **CLOSE
    )
    given = (logits, embedding, links, Evidence.of(beliefs, embedding, 0.7, JointSettings()))
    assert_close(kernels.logits(*given), reference.logits(*given), **CLOSE)


def test_links_that_point_outside_stay_within_bounds(device):
    logits, _, _, embedding, links = case(7, 5, device)
    wild = replace(links, starts=9 * links.starts - 20, columns=1000 * links.columns - 2000)
    evidence = Evidence.of(logits.softmax(1), embedding, 0.7, JointSettings())
    assert KernelBackend().logits(logits, embedding, wild, evidence).isfinite().all()
