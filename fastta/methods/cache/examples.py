"""Labelled examples: how a cache keeps them, and the term that their means add to its logits.

A cache sums all the examples of each class. It also keeps the latest ones one by one, so that it
knows an example that comes again.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fastta.core.tensors import product
from fastta.state.layout import Field, check_state, renumbered_indices, rows_in

EXAMPLE_SCALE = 50.0
MOST_EXAMPLES = 2048  # that are kept one by one
SAME_FEATURE = 1 - 1e-5  # a cosine that only rounding keeps from 1
SAME_IMAGE = 0.999  # and one that another batch size or precision does


@dataclass(frozen=True)
class Examples:
    """The oldest come first."""

    features: Tensor  # (n, d), unit rows
    aux: Tensor  # (n, the aux features' width): unit rows, or zeros where none were given
    labels: Tensor  # (n,)

    @classmethod
    def none(cls, dim: int, aux_width: int) -> "Examples":
        empty = torch.zeros(0, dtype=torch.float32, device="cpu")
        return cls(empty.view(0, dim), empty.view(0, aux_width), empty.long())

    @classmethod
    def read(
        cls, state: Mapping[str, Tensor], classes: int, dim: int, aux_width: int
    ) -> "Examples":
        """From any tensors of a saved state that `tensors` gave, checked and on the CPU."""
        count = rows_in(state, "examples.labels")
        layout = {
            "examples.features": Field((count, dim), bounds=(-2, 2)),
            "examples.aux": Field((count, aux_width), bounds=(-2, 2)),
            "examples.labels": Field((count,), torch.int64, bounds=(0, classes - 1)),
        }
        if not (own := {name: state[name] for name in layout if name in state}):
            return cls.none(dim, aux_width)
        check_state(own, layout)
        return cls(*(own[n].detach().to("cpu", f.dtype, copy=True) for n, f in layout.items()))

    def tensors(self) -> dict[str, Tensor]:
        return {f"examples.{name}": t for name, t in vars(self).items()} if len(self) else {}

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Tensor | slice) -> "Examples":
        return Examples(self.features[rows], self.aux[rows], self.labels[rows])

    def __add__(self, later: "Examples") -> "Examples":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Examples(*map(torch.cat, pairs))

    def to(self, device: torch.device | str) -> "Examples":
        return Examples(*(tensor.to(device) for tensor in vars(self).values()))

    def renumbered(self, previous: Sequence[int | None]) -> "Examples":
        """Once new class i is old class `previous[i]`. Those of a lost class are dropped."""
        labels = renumbered_indices(self.labels, previous)
        return Examples(self.features, self.aux, labels)[labels >= 0]

    def followed_by(self, new: "Examples") -> tuple["Examples", "Examples"]:
        """Those to keep one by one, and those that a later one of the same feature replaces."""
        kept, replaced = self, self[:0]
        for first in range(0, len(new), MOST_EXAMPLES):
            later = new[first : first + MOST_EXAMPLES]
            both = kept + later
            is_same = product(both.features, later.features) >= SAME_FEATURE
            comes_again = is_same.triu(1 - len(kept)).any(1)
            kept, replaced = both[~comes_again].thinned(), replaced + both[comes_again]
        return kept, replaced

    def most_like(self, others: "Examples", count: int) -> Tensor:
        """(n,): marks the `count` that come closest to one of the others."""
        marks = torch.zeros_like(self.labels, dtype=torch.bool)
        if count and others:
            closeness = product(self.features, others.features).amax(1)
            marks[closeness.argsort(descending=True)[:count]] = True
        return marks

    def thinned(self) -> "Examples":
        """At most MOST_EXAMPLES. The classes that have the most lose their oldest."""
        if len(self) <= MOST_EXAMPLES:
            return self
        later_of_its_class = (self.labels[:, None] == self.labels).triu(1).sum(1)
        first_to_go = later_of_its_class.argsort(descending=True, stable=True)
        return self[first_to_go[-MOST_EXAMPLES:].sort().values]

    def without(self, earlier: "Examples", counts: Tensor) -> tuple["Examples", "Examples"]:
        """Those that stay and those that go, when the images of `earlier` are about to come again.

        They were taught under those labels, but other crops or another precision may have given
        other features then. `counts` (C,) includes the examples that are only in the sums.
        """
        stays = torch.ones_like(self.labels, dtype=torch.bool)
        only_summed = counts - self.labels.bincount(minlength=len(counts))
        was_only_summed = torch.zeros_like(earlier.labels, dtype=torch.bool)
        for row, label in enumerate(earlier.labels.tolist()):
            cosines = product(earlier.features[row], self.features)
            if bool((cosines >= SAME_FEATURE).any()):
                continue  # `followed_by` will replace it
            candidates = (stays & (self.labels == label)).nonzero()[:, 0]
            if only_summed[label] > 0 and not bool((cosines[candidates] >= SAME_IMAGE).any()):
                only_summed[label] -= 1
                was_only_summed[row] = True
            elif len(candidates):
                stays[candidates[cosines[candidates].argmax()]] = False
        return self[stays], self[~stays] + earlier[was_only_summed]

    def totals(self, classes: int) -> tuple[Tensor, Tensor]:
        """Each class's sum and count."""
        sums = self.features.new_zeros(classes, self.features.shape[1])
        sums.index_add_(0, self.labels, self.features)
        return sums, self.labels.bincount(minlength=classes)


def teach_bonus(logits: Tensor, features: Tensor, sums: Tensor, counts: Tensor) -> Tensor:
    """What to add to `logits` (B, C), given each class's sum and count of unit examples.

    A taught class gets 50 × the cosine to its mean example. Any two images have a high cosine, so
    that alone would hand nearly every image to the taught classes. They are therefore lowered
    together until the best of them is where the best of them was: examples choose among the taught
    classes, and never move an image to them from an untaught class, or back.
    """
    untaught = counts == 0
    bonus = EXAMPLE_SCALE * product(features, normalize(sums, dim=-1))
    among_taught = logits.masked_fill(untaught, -torch.inf)
    rise = (among_taught + bonus).amax(-1, keepdim=True) - among_taught.amax(-1, keepdim=True)
    return (bonus - rise).masked_fill(untaught, 0)
