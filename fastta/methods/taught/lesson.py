"""What a labelled folder taught, and how that is distilled from the folder's labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from fastta.core.devices import neutral_torch_modes
from fastta.core.labels import UNLABELLED
from fastta.methods.taught.head import Head, fit_head
from fastta.methods.taught.learned import Learned, aux_only, projections_of
from fastta.methods.taught.memory import Memory, by_worth, memory_size
from fastta.methods.taught.settings import SETTINGS


@dataclass(frozen=True)
class Lesson(Learned[Head]):
    """Its `aux_agreement` is the share of images to which both heads give the same class."""

    _Head = Head
    _OWN = ("text",)

    text: Tensor  # (C, d) unit rows

    @property
    def knows_no_class(self) -> bool:
        return len(self.head.offsets) > len(self.text)


def distil(
    spaces: Sequence[Tensor], targets: Tensor, labels: Tensor, text: Tensor, logit_scale: float
) -> tuple[Lesson, Tensor]:
    """A lesson from N images, and the rows of those that it remembers.

    `targets` (N, C) are their probabilities, with one more column to learn "no class" as well.
    `labels` are the user's answers among them.
    """
    with neutral_torch_modes(text.device):
        remembered = memory_size(labels, len(text))
        rows = by_worth(targets, labels)[: SETTINGS.fitted_a_remembered * remembered]
        spaces = [space[rows].half().float() for space in spaces]
        memory = Memory([space[:remembered].clone() for space in spaces], labels[rows[:remembered]])
        examples = (remembered, targets[rows], labels[rows] != UNLABELLED)
        projections = projections_of(spaces)
        head, left_out = fit_head(projections, spaces, *examples, logit_scale * text)
        aux_head = agreement = None
        if of_aux := aux_only(projections):
            no_text = text.new_zeros(len(text), spaces[1].shape[1])
            aux_head, by_aux = fit_head(of_aux, spaces[1:], *examples, no_text)
            agreement = float((by_aux.argmax(1) == left_out.argmax(1)).float().mean())
        lesson = Lesson(memory, head, aux_head, memory.familiar_bar(), agreement, text)
    return lesson, rows[:remembered]
