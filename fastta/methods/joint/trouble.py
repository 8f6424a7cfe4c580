"""Signs that the class names do not serve."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from fastta.methods.joint.labels import LabelledPoints
from fastta.methods.joint.names import Names


@dataclass(frozen=True)
class NameTrouble:
    """What is wrong with the class names.

    `kind` is "poor fit" if they fit the images poorly and too few labels make up for it, and
    "contradicted" if the labels contradict them. `classes` holds the indices of the classes
    concerned, and is empty if the whole list is.
    """

    kind: Literal["poor fit", "contradicted"]
    classes: tuple[int, ...] = ()


def find_trouble(
    names: Names, labels: LabelledPoints, answers: Tensor, trust: float
) -> NameTrouble | None:
    """`answers` are the points' classes as taught, and C for no class.

    The labels themselves are no fair sample of the names' mistakes, since users label what is in
    doubt. So this looks at how many answers they have taken from the names.
    """
    settings, classes = names.settings, len(names.text)
    given = labels.shares.argmax(1)
    answers = answers.index_put((labels.points,), given)
    has_class = (answers < classes) & names.is_eligible
    taught, named = answers[has_class], names.answers[has_class]

    label_count = int((given < classes).sum())
    is_overruled = trust < 0.5 or (taught != named).float().mean() > settings.most_overruled
    if label_count >= settings.least_contradictions and is_overruled:
        return NameTrouble("contradicted")

    def sizes(members: Tensor) -> Tensor:
        return torch.bincount(members, minlength=classes)

    overlap = 2 * sizes(taught[taught == named]) / (sizes(taught) + sizes(named)).clamp(min=1)
    by_name = names.answers[labels.points]
    disagrees = (given < classes) & (given != by_name)
    contradictions = sizes(given[disagrees]) + sizes(by_name[disagrees])
    is_bad = (overlap < settings.least_overlap) & (contradictions >= settings.least_contradictions)
    if is_bad.any():
        return NameTrouble("contradicted", tuple(is_bad.nonzero()[:, 0].tolist()))
    if names.fits_poorly and label_count < settings.enough_labels * classes:
        return NameTrouble("poor fit")
    return None
