"""The images that a taught classifier remembers, as features, and how familiar a new one is."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.labels import UNLABELLED
from fastta.core.tensors import product
from fastta.methods.taught.settings import SETTINGS

_ROWS_AT_ONCE = 1024  # a whole folder's cosines would take gigabytes


@dataclass(frozen=True)
class Memory:
    spaces: list[Tensor]  # (M, d) unit features for each model, as fp16 can hold them
    labels: Tensor  # (M,): the user's answer, which is a class, NO_CLASS or UNLABELLED

    def familiarity(self, spaces: Sequence[Tensor], *, skip: int = 0) -> Tensor:
        """(B,): each image's mean cosine to the nearest few, after the `skip` very nearest."""
        count = min(SETTINGS.familiar_neighbours + skip, len(self.labels))
        blocks = zip(*(space.split(_ROWS_AT_ONCE) for space in spaces), strict=True)
        nearest = torch.cat([self._cosines(block).topk(count).values for block in blocks])
        return nearest[:, min(skip, count - 1) :].mean(1)

    def familiar_bar(self) -> float:
        """The familiarity that nearly all of the remembered images have among the others."""
        own = self.familiarity(self.spaces, skip=1)
        return float(own.quantile(SETTINGS.unfamiliar_share))

    def _cosines(self, spaces: Sequence[Tensor]) -> Tensor:
        pairs = zip(spaces, self.spaces, strict=True)
        return torch.stack([product(new, known) for new, known in pairs]).mean(0)


def memory_size(labels: Tensor, classes: int) -> int:
    answers = int((labels != UNLABELLED).sum())
    wanted = max(SETTINGS.fewest_remembered, SETTINGS.remembered_a_class * classes, 2 * answers)
    return min(wanted, SETTINGS.most_remembered, len(labels))


def by_worth(probabilities: Tensor, labels: Tensor) -> Tensor:
    """All the rows: the user's answers first, and the classes in turn, so that small ones stay.

    Within a class the rows keep their order, which must have nothing to do with what they show.
    """
    is_open = labels == UNLABELLED
    groups, order = (2 * probabilities.argmax(1) + is_open).sort(stable=True)
    turns = torch.empty_like(order)
    turns[order] = torch.arange(len(order), device=order.device) - torch.searchsorted(
        groups, groups
    )
    return (turns + is_open * len(order)).argsort(stable=True)
