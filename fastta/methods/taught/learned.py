"""What a folder teaches, be it classes or tags: a memory and two heads, and their tensors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor

from fastta.methods.joint.graph import Whitening
from fastta.methods.joint.settings import JointSettings
from fastta.methods.taught.head import Projection, Regression, embed
from fastta.methods.taught.memory import Memory
from fastta.state.records import nested, unnested

HeadT = TypeVar("HeadT", bound=Regression)
LearnedT = TypeVar("LearnedT", bound="Learned[Any]")

_MODELS = ("features", "aux")
_REMADE = ("projections", "anchors")  # the parts of a head that are not saved with it


@dataclass(frozen=True)
class Learned(Generic[HeadT]):
    _Head: ClassVar[type[Regression]]
    _OWN: ClassVar[tuple[str, ...]] = ()  # the tensors that a subclass adds

    memory: Memory
    head: HeadT
    aux_head: HeadT | None  # from the aux model alone, for a small export
    familiar_bar: float
    aux_agreement: float | None  # of the two heads, on images that they left out

    def tensors(self) -> dict[str, Tensor]:
        tensors = {name: getattr(self, name) for name in self._OWN}
        tensors["memory.labels"] = self.memory.labels
        by_model = zip(_MODELS, self.memory.spaces, self.head.projections, strict=False)
        for model, space, projection in by_model:
            tensors[f"memory.{model}"] = space.half()
            tensors |= nested(f"projection.{model}", vars(projection))
        for name, head in (("head", self.head), ("aux_head", self.aux_head)):
            parts = vars(head) if head else {}
            tensors |= nested(name, {part: parts[part] for part in parts if part not in _REMADE})
        return tensors

    @classmethod
    def of(
        cls: type[LearnedT],
        tensors: Mapping[str, Tensor],
        familiar_bar: float,
        aux_agreement: float | None,
    ) -> LearnedT:
        def head(name: str, projections: list[Projection], spaces: list[Tensor]) -> Regression:
            return cls._Head(projections, embed(projections, spaces), **unnested(name, tensors))

        models = [model for model in _MODELS if f"memory.{model}" in tensors]
        spaces = [tensors[f"memory.{model}"].float() for model in models]
        projections = [Projection(**unnested(f"projection.{model}", tensors)) for model in models]
        of_aux = aux_only(projections)
        return cls(
            Memory(spaces, tensors["memory.labels"]),
            head("head", projections, spaces),
            head("aux_head", of_aux, spaces[1:]) if of_aux else None,
            familiar_bar,
            aux_agreement,
            *(tensors[name] for name in cls._OWN),
        )


def projections_of(spaces: Sequence[Tensor]) -> list[Projection]:
    """The embedding in which the joint method compares images."""
    settings = JointSettings()
    weights = spaces[0].new_tensor([1, settings.aux_weight][: len(spaces)])
    whitenings = [Whitening.of(space, settings) for space in spaces]
    shares = weights / weights.sum()
    return [Projection(w.mean, w.directions, s) for w, s in zip(whitenings, shares, strict=True)]


def aux_only(projections: Sequence[Projection]) -> list[Projection]:
    return [Projection(p.mean, p.directions, torch.ones_like(p.share)) for p in projections[1:]]
