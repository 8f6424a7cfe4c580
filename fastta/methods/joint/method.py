"""The joint method, as `fastta eval` runs it."""

from typing import Any

import torch
from torch import Tensor

from fastta.core.options import check_flag
from fastta.methods.contract import Can, Contract
from fastta.methods.joint.collection import Collection
from fastta.methods.joint.names import Threshold


class Joint:
    """Labels all that one `step` is given as a Collection, together with any examples."""

    def __init__(
        self,
        text: Tensor,
        *,
        logit_scale: float = 100.0,
        min_similarity: Threshold = None,
        use_aux: bool = True,
        backend: str = "auto",
    ) -> None:
        self._text, self._use_aux = text, check_flag("use_aux", use_aux)
        self._options: dict[str, Any] = {
            "logit_scale": logit_scale,
            "min_similarity": min_similarity,
            "backend": backend,
        }
        self._examples: list[tuple[Tensor, Tensor | None]] = []
        self._labels: list[int] = []

    def teach(self, features: Tensor, labels: Any, *, aux: Tensor | None = None) -> None:
        self._examples.append((features, aux))
        self._labels += map(int, labels)

    def step(self, features: Tensor, *, aux: Tensor | None = None) -> Tensor:
        parts, auxes = zip(*self._examples, (features, aux), strict=True)
        has_aux = self._use_aux and aux is not None
        if has_aux and any(part is None for part in auxes):
            raise ValueError("the images have aux features, so the examples need them too")
        collection = Collection(
            torch.cat(parts), self._text, aux=torch.cat(auxes) if has_aux else None, **self._options
        )
        collection.teach(range(len(self._labels)), self._labels)
        return collection.logits[len(self._labels) :]


JOINT = Contract(
    Joint,
    {"logit_scale": 100.0, "min_similarity": None, "use_aux": True, "backend": "auto"},
    Can.USE_AUX | Can.TEACH | Can.TEACH_WITH_AUX,
    sees_whole_set=True,
)
