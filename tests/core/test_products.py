"""`product` on the route that processors other than Intel's take."""

import pytest
import torch

from fastta.core import processor, tensors

pytestmark = pytest.mark.skipif(not processor.has_onednn(), reason="needs oneDNN on x86")


@pytest.fixture(autouse=True)
def not_intel(monkeypatch):
    monkeypatch.setattr(processor, "suits_mkl", lambda: False)
    torch.manual_seed(0)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_large_product_goes_to_onednn_and_is_right(monkeypatch, transposed):
    left, right = (torch.randn(301, n).T if transposed else torch.randn(n, 301) for n in (99, 700))
    left[0, 0] = torch.nan
    expected = (left.double() @ right.double().T).float()
    monkeypatch.setattr(torch.Tensor, "__matmul__", None)
    with torch.autocast("cpu"):
        result = tensors.product(left, right)
    torch.testing.assert_close(result, expected, atol=1e-4, rtol=0, equal_nan=True)


def test_gradients_and_float64_are_kept():
    left, right = torch.randn(99, 301, requires_grad=True), torch.randn(700, 301)
    tensors.product(left, right).sum().backward()
    torch.testing.assert_close(left.grad[0], right.sum(0), atol=1e-3, rtol=0)
    assert tensors.product(left.detach().double(), right.double()).dtype == torch.float64
