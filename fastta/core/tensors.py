"""Unit features, their products, and ties between equal classes."""

from dataclasses import dataclass

import torch
from torch import Tensor

DEVICES_WITHOUT_FLOAT64 = ("mps",)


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
    if left.dtype == torch.float32 and _rounds_fp32_products(device):
        return (left.double() @ right.double().mT).float()
    return left @ right.mT


def _rounds_fp32_products(device: str) -> bool:
    backend = {"cuda": torch.backends.cuda, "cpu": torch.backends.mkldnn}.get(device)
    return backend is not None and backend.matmul.fp32_precision in ("tf32", "bf16")


@dataclass(frozen=True)
class Twins:
    """Classes whose text features are identical, and so must tie.

    A matrix product may sum two equal rows in different orders.
    """

    copies: Tensor
    originals: Tensor

    @classmethod
    def find(cls, text: Tensor) -> "Twins":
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
