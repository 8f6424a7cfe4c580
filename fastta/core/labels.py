"""Labels as the indices of classes."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

NO_CLASS = -1
UNLABELLED = -2

Key = TypeVar("Key")


def renumbered(labels: Mapping[Key, int], previous: Sequence[int | None]) -> dict[Key, int]:
    """The labels once new class i is old class `previous[i]`. Those of a lost class are dropped."""
    moved = {old: new for new, old in enumerate(previous)} | {NO_CLASS: NO_CLASS}
    return {key: moved[label] for key, label in labels.items() if label in moved}
