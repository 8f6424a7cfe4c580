"""The running sums that the Gaussian method keeps in place of its images."""

from dataclasses import dataclass

from torch import Tensor

from fastta.core.tensors import product


@dataclass(frozen=True)
class RowSums:
    """Over the joined rows x, of width D. A row counts from the end of its interval."""

    seen: Tensor  # (): how many
    features: Tensor  # (D,): Σ x
    squares: Tensor  # (D, D): Σ x xᵀ

    @classmethod
    def of(cls, rows: Tensor) -> "RowSums":
        """Rows of zeros don't count."""
        return cls(rows.any(1).sum(), rows.sum(0), product(rows.T, rows.T))

    def moments(self) -> tuple[Tensor, Tensor]:
        """The mean and the covariance."""
        seen = self.seen.clamp(min=1)
        mean = self.features / seen
        return mean, (self.squares / seen).addr_(mean, mean, alpha=-1)


@dataclass(frozen=True)
class ClassSums:
    """Over the rows, by class. A row counts once it has left the window, with its last label."""

    shares: Tensor  # (C,): Σ p, CLIP's own predictions, sharpened
    reach: Tensor  # (C,): the same, softened, so that a runner-up counts too
    counts: Tensor  # (C,): Σ q, the soft labels
    by_class: Tensor  # (C, D): Σ q x


@dataclass(frozen=True)
class Sums:
    rows: RowSums
    classes: ClassSums

    def move_to(self, other: "Sums") -> None:
        """Overwrite `other` with these sums, and start these again from nothing."""
        for own, others in (self.rows, other.rows), (self.classes, other.classes):
            for source, target in zip(_tensors(own), _tensors(others), strict=True):
                target.copy_(source)
                source.zero_()


def add_to(totals: RowSums | ClassSums, more: RowSums | ClassSums) -> None:
    for total, part in zip(_tensors(totals), _tensors(more), strict=True):
        total += part


def _tensors(sums: RowSums | ClassSums) -> list[Tensor]:
    return list(vars(sums).values())
