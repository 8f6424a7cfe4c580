"""Whitening damps what most images have in common, so that what sets them apart shows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import product
from fastta.methods.gaussian.settings import GaussianSettings
from fastta.methods.gaussian.sums import RowSums


@dataclass(frozen=True)
class Whitening:
    """Of joined rows. Each model's columns are whitened on their own."""

    parts: list[tuple[slice, Tensor]]
    spread: Tensor  # (): the mean square length of a whitened row

    @classmethod
    def of(
        cls, covariance: Tensor, sums: RowSums, dim: int, settings: GaussianSettings
    ) -> "Whitening":
        parts, spreads = [], []
        for weight, columns in spaces(dim, len(covariance), settings.aux_weight):
            own = covariance[columns, columns]
            matrix, variance = whitening_of(own, sums, settings.ridge, settings)
            parts.append((columns, weight**0.5 * matrix))
            spreads.append(weight * variance)
        return cls(parts, torch.stack(spreads).sum().clamp(min=1))

    def apply(self, centred: Tensor) -> Tensor:
        return torch.cat([product(centred[:, part], matrix) for part, matrix in self.parts], 1)

    def pull_back(self, directions: Tensor) -> Tensor:
        """Directions for plain rows that give the products which these give with whitened rows."""
        return torch.cat([product(directions[:, part], matrix.T) for part, matrix in self.parts], 1)


def spaces(dim: int, width: int, aux_weight: float) -> list[tuple[float, slice]]:
    """Each model's columns of a joined row, with weights that sum to 1."""
    if width == dim:
        return [(1, slice(dim))]
    return [(1 / (1 + aux_weight), slice(dim)), (aux_weight / (1 + aux_weight), slice(dim, None))]


def whitening_of(
    covariance: Tensor, sums: RowSums, damping: float, settings: GaussianSettings
) -> tuple[Tensor, Tensor]:
    """L⁻¹, where L Lᵀ is the covariance plus a ridge, and the total variance that it leaves."""
    dim, seen = len(covariance), sums.seen.clamp(min=1)
    variance = covariance.diagonal().sum().clamp(min=settings.least_variance) / dim
    identity = torch.eye(dim, dtype=torch.float32, device=covariance.device)
    ridge = (damping * (1 + settings.early_ridge * dim / seen) * variance).float()
    # The ridge is far above any rounding, and asking whether this failed would wait for a GPU.
    root = torch.linalg.cholesky_ex(covariance.float().addcmul(ridge, identity)).L
    whitening = torch.linalg.solve_triangular(root, identity, upper=False)
    return whitening, (1 - ridge * whitening.square().sum(1)).sum()
