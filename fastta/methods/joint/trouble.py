"""Signs that the class names do not serve."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class NameTrouble:
    """What is wrong with the class names.

    `kind` is "poor fit" if they fit the images poorly and too few labels make up for it, and
    "contradicted" if the labels contradict them. `classes` holds the indices of the classes
    concerned, and is empty if the whole list is.
    """

    kind: Literal["poor fit", "contradicted"]
    classes: tuple[int, ...] = ()
