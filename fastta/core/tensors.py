"""Unit features, their products, and ties between equal classes."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core import processor

DEVICES_WITHOUT_FLOAT64 = ("mps",)
# Below these, copying an operand or building a kernel for a new shape costs more than it saves.
_LEAST_SIDE, _LEAST_WORK = 32, 2**24
_FIRST_WITH_TF32 = (8, 0)  # compute capability
_TF32_BITS = -(1 << 13)  # the sign, the exponent and ten bits of the fraction


def wide_dtype(device: torch.device) -> torch.dtype:
    """The type for ranks and long sums: float64 wherever the device has it."""
    return torch.float32 if device.type in DEVICES_WITHOUT_FLOAT64 else torch.float64


def unit(features: Tensor) -> Tensor:
    """Each row at unit length, in fp32 or better. A zero or non-finite row becomes NaN."""
    features = features.to(torch.promote_types(features.dtype, torch.float32))
    # Scaled by its largest element first, so that no square overflows or vanishes.
    features = features / features.abs().amax(-1, keepdim=True)
    return features / torch.linalg.vector_norm(features, dim=-1, keepdim=True)


def product(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right.T` in full precision, whatever autocast and the TF32 switches say."""
    device = left.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        with torch.autocast(device, enabled=False):
            return product(left, right)
    if left.dtype == torch.float32 and _rounds_fp32_products(left.device):
        if left.is_cuda:
            return _in_parts(left, right)
        return (left.double() @ right.double().mT).float()
    if _suits_onednn(left, right):
        weights = right if right.mT.is_contiguous() else right.contiguous()
        return torch.ops.mkldnn._linear_pointwise(left.contiguous(), weights, None, "none", [], "")
    return left @ right.mT


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    """torch's own product calls MKL, which on AMD's processors runs at half of oneDNN's rate."""
    if not (left.ndim == right.ndim == 2 and left.is_cpu) or processor.suits_mkl():
        return False
    is_plain = all(x.dtype == torch.float32 and not x.requires_grad for x in (left, right))
    is_large = (
        min(*left.shape, len(right)) >= _LEAST_SIDE and left.numel() * len(right) >= _LEAST_WORK
    )
    return is_plain and is_large and left.shape[1] == right.shape[1] and processor.has_onednn()


def _rounds_fp32_products(device: torch.device) -> bool:
    if device.type == "cuda":
        allowed = torch.backends.cuda.matmul.fp32_precision == "tf32"
        return allowed and torch.cuda.get_device_capability(device) >= _FIRST_WITH_TF32
    onednn: Any = torch.backends.mkldnn
    return device.type == "cpu" and onednn.matmul.fp32_precision in ("tf32", "bf16")


def _in_parts(left: Tensor, right: Tensor) -> Tensor:
    """Three TF32 products that add up to an fp32 one. Most cards are far slower in fp64."""
    left_high, right_high = (
        (tensor.detach().view(torch.int32) & _TF32_BITS).view(torch.float32)
        for tensor in (left, right)
    )
    small = (left - left_high) @ right_high.mT + left_high @ (right - right_high).mT
    return small + left_high @ right_high.mT


@dataclass(frozen=True)
class EqualClasses:
    """Classes whose text features are identical, and so must tie.

    A matrix product may sum two equal rows in different orders.
    """

    copies: Tensor
    originals: Tensor

    @classmethod
    def find(cls, text: Tensor) -> "EqualClasses":
        _, group = torch.unique(text.cpu(), dim=0, return_inverse=True)
        index = torch.arange(len(text), device="cpu")
        first = index.scatter_reduce(0, group, index, "amin", include_self=False)[group]
        is_copy = first != index
        return cls(index[is_copy].to(text.device), first[is_copy].to(text.device))

    def tie(self, by_class: Tensor) -> Tensor:
        """Give each copy its original's value along the last axis, in place."""
        if len(self.copies):
            by_class[..., self.copies] = by_class[..., self.originals]
        return by_class
