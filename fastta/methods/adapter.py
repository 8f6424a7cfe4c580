"""One method at work on a stream: features in, scores out. It needs no model."""

import copy
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fastta.core.options import check_number
from fastta.core.tensors import EqualClasses, product
from fastta.methods.cache.base import Cache
from fastta.methods.contract import Can, Method
from fastta.methods.factory import MethodSpec, options_of
from fastta.methods.own import abilities_of


@dataclass(frozen=True)
class Scores:
    """A batch's results, still on the device."""

    logits: Tensor  # (B, C)
    cosines: Tensor  # (B, C), before adaptation and tuning
    similarity: Tensor  # (B,): the highest of those
    rejected: Tensor
    uncertainty: Tensor | None


class Adapter:
    """`text` holds unit rows. `offers` go to a maker that asks for them, such as `length`."""

    def __init__(
        self,
        spec: MethodSpec,
        text: Tensor,
        logit_scale: float,
        method: Method | None = None,  # one that was made already
        **offers: Any,
    ) -> None:
        self.spec, self.logit_scale, self._offers = spec, logit_scale, offers
        self.text, self._equal_classes = text, EqualClasses.find(text)
        self.method: Any = spec.make(text, logit_scale, **offers) if method is None else method
        self.can = Can.NOTHING
        if spec.contract is not None and spec.contract.can is not None:
            self.can = spec.contract.can
        elif spec.contract is not None or self.method is not None:
            self.can = abilities_of(self.method)
        self._min_similarity: float | None = None

    @property
    def takes_aux(self) -> bool:
        return Can.USE_AUX in self.can and self._was_made_for_aux()

    @property
    def min_similarity(self) -> float | None:
        return self.method.min_similarity if Can.REJECT in self.can else self._min_similarity

    @min_similarity.setter
    def min_similarity(self, value: float | None) -> None:
        checked = None if value is None else check_number("min_similarity", value, -1, 1)
        if Can.REJECT in self.can:
            self.method.min_similarity = checked
        else:
            self._min_similarity = checked

    def describe(self) -> dict[str, Any]:
        """The value of every option in this run."""
        return self.spec.describe_run(self.method, self.logit_scale, **self._offers)

    def cosines(self, features: Tensor) -> Tensor:
        return self._equal_classes.tie(product(features, self.text))

    def step(
        self,
        features: Tensor,
        *,
        tuned: Tensor | None = None,
        aux: Tensor | None = None,
        update: bool = True,
        meter: AbstractContextManager[Any] | None = None,
    ) -> Scores:
        """Score (B, d) unit features, as B steps in order.

        `tuned` are their cosines to tuned prompts. `meter` encloses the method's own work.
        """
        untuned = self.cosines(features)
        similarity = untuned.amax(-1)
        rejected = similarity < (-math.inf if self.min_similarity is None else self.min_similarity)
        cosines = untuned if tuned is None else tuned
        extras = {}
        if tuned is not None and Can.USE_TUNED_COSINES in self.can:
            extras["cosines"] = tuned
        if aux is not None and self.takes_aux:
            extras["aux"] = aux

        with meter or nullcontext():
            if Can.REJECT in self.can:
                logits = self._ask(features, extras, update)
            else:
                logits = self.logit_scale * cosines
                shown = ~rejected & similarity.isfinite()
                if self.method is not None and bool(shown.any()):
                    extras = {name: rows[shown] for name, rows in extras.items()}
                    logits[shown] = self._ask(features[shown], extras, update).to(logits)
        uncertainty = self.method.uncertainty(cosines) if Can.GIVE_UNCERTAINTY in self.can else None
        return Scores(logits, untuned, similarity, rejected, uncertainty)

    def require(self, ability: Can) -> None:
        """Raise an error that says why, unless the method has the ability."""
        name = str(ability.name).lower()
        if self.method is None:
            raise ValueError(f"{self.spec.name} keeps no cache, so it can't {name}: use gaussian")
        if ability not in self.can:
            raise TypeError(f"{type(self.method).__name__} has no method {name}")

    def stats(self) -> dict[str, Any]:
        return self.method.stats() if Can.COUNT in self.can else {}

    def teach(self, features: Tensor, labels: Sequence[int], aux: Tensor | None = None) -> None:
        self.require(Can.TEACH)
        takes_aux = aux is not None and Can.TEACH_WITH_AUX in self.can and self._was_made_for_aux()
        self.method.teach(features, labels, **({"aux": aux} if takes_aux else {}))

    def teach_again(
        self,
        features: Tensor,
        labels: Sequence[int],
        earlier: Sequence[int | None],
        aux: Tensor | None,
    ) -> None:
        """As `teach`, where `earlier` has the label of each image that was taught before.

        A cache replaces those examples. Another method is only told of a label that is new.
        """
        if isinstance(self.method, Cache):
            known = {row: label for row, label in enumerate(earlier) if label is not None}
            self.method._take_back(features[list(known)], list(known.values()))
            self.teach(features, labels, aux)
        elif new := [row for row, label in enumerate(labels) if label != earlier[row]]:
            self.teach(
                features[new], [labels[row] for row in new], aux if aux is None else aux[new]
            )

    def state_of_class(self, index: int) -> dict[str, Tensor]:
        """What a cache has learned of one class. Other methods do not say."""
        return self.method._state_of_class(index) if isinstance(self.method, Cache) else {}

    def bring_back(self, states: Mapping[int, tuple[Mapping[str, Tensor], int]]) -> None:
        if states and isinstance(self.method, Cache):
            self.method._bring_back(states)

    def set_classes(self, text: Tensor, previous: Sequence[int | None]) -> None:
        if self.method is not None:
            self.require(Can.SET_CLASSES)
            self.method.set_classes(text.clone(), previous)
        self.text, self._equal_classes = text, EqualClasses.find(text)

    def reset(self) -> None:
        threshold = self.min_similarity
        if Can.RESET in self.can:
            self.method.reset()
        else:
            self.method = self.spec.make(self.text, self.logit_scale, **self._offers)
            self.min_similarity = threshold

    def _was_made_for_aux(self) -> bool:
        return options_of(self.method).get("aux_dim", "any") is not None

    def _ask(self, features: Tensor, extras: dict[str, Tensor], update: bool) -> Tensor:
        if update:
            logits = self.method.step(features, **extras)
        elif Can.ONLY_READ in self.can:
            logits = self.method.step(features, update=False, **extras)
        else:  # it can't help learning, so each row goes to a copy
            rows = []
            for row in torch.arange(len(features)).split(1):
                own = {name: values[row] for name, values in extras.items()}
                rows.append(copy.deepcopy(self.method).step(features[row], **own))
            logits = torch.cat(rows)
        shape = (len(features), len(self.text))
        if not isinstance(logits, Tensor) or logits.shape != shape:
            got = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise ValueError(
                f"{type(self.method).__name__}.step must return a row of logits for each feature: "
                f"a tensor of shape {shape}, not {got}"
            )
        return logits.detach()
