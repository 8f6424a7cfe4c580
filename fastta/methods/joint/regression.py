"""Ridge regression from the profiles of the labelled images to any table with a row for each."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from fastta.core.tensors import product

BLOCK = 8192


class Ridge:
    """Its largest square matrix is no wider than the profiles, however many labels there are."""

    def __init__(self, profiles: Tensor, noise: float, intercept_variance: float) -> None:
        self._constant = intercept_variance**0.5
        self._rows = rows = pad(profiles, (0, 1), value=self._constant)
        if len(rows) > rows.shape[1]:
            self._solver = product(rows, _inverse_scatter(rows, noise))
        else:  # the same, from the smaller side
            self._solver = product(_inverse_scatter(rows.T, noise), rows.T)
        self._leverages = (self._solver * rows).sum(1, keepdim=True)

    def fit(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (columns, width) and the intercepts (columns,)."""
        weights = product(targets.T, self._solver.T)
        return weights[:, :-1].contiguous(), self._constant * weights[:, -1]

    def residuals(self, targets: Tensor) -> Tensor:
        return targets - product(self._rows, product(targets.T, self._solver.T))

    def left_out(self, targets: Tensor) -> Tensor:
        """What a fit to all the other rows predicts for each row."""
        return targets - self.residuals(targets) / (1 - self._leverages)


def _inverse_scatter(rows: Tensor, ridge: float) -> Tensor:
    """In float64, which only the CPU is sure to have, since the ridge is tiny beside many rows."""
    scatter = ridge * torch.eye(rows.shape[1], dtype=torch.float64, device="cpu")
    for block in rows.split(BLOCK):
        wide = block.cpu().double()
        scatter.addmm_(wide.T, wide)
    return torch.cholesky_inverse(torch.linalg.cholesky(scatter)).to(rows)
