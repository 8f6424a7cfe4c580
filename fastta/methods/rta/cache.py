"""RtaCache."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from fastta.core.tensors import EqualClasses
from fastta.methods.cache.base import EVERY_CACHE_CAN, Cache
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.layout import check_completion, slot_fields, slots_in
from fastta.methods.cache.scoring import text_links
from fastta.methods.contract import Can, declare
from fastta.methods.rta.evidence_kernels import opinions
from fastta.methods.rta.mathematics import Rta
from fastta.methods.rta.settings import RtaOptions
from fastta.state.layout import Layout


class RtaCache(Cache[RtaOptions, Rta]):
    """RTA's cache: entries vote by how certain they were, beside the evidential prediction.

    `text_features` is (C, d), and the cache lives on its device. `backend` is "auto", "native"
    or "torch".

    Options, with their defaults (docs/methods.md): capacity=3, alpha=5, beta=5, mix=0.7,
    evidence="odds", strength=10, completion="text", graph_scale=40, anchor=True, logit_scale=100,
    min_similarity=None, duplicate_similarity=None, max_age=None.
    """

    _KIND = "rta"
    _Options = RtaOptions

    @classmethod
    def paper(cls, text_features: Tensor, **options: Any) -> "RtaCache":
        """The closest reading of the paper, which is far below zero-shot on real features."""
        preset: dict[str, Any] = {
            "alpha": 2.0,
            "evidence": "cosine",
            "completion": "none",
            "anchor": False,
        }
        return cls(text_features, **(preset | options))

    def step(
        self,
        features: Tensor,
        *,
        cosines: Tensor | None = None,
        update: bool = True,
        out: Tensor | None = None,
    ) -> Tensor:
        """Logits, which are log-probabilities until taught: (d,) → (C,), or (B, d) → (B, C).

        `cosines`, shaped like the result, are the features' cosines to tuned prompts, and stand
        in for those to the text features. Otherwise as for every cache.
        """
        return self._step(features, cosines, update, out)

    def uncertainty(self, cosines: Tensor) -> Tensor:
        """The evidential uncertainty, from 0 to 1, of each row of cosines to the classes."""
        options = {name: self.options[name] for name in ("evidence", "strength", "logit_scale")}
        return opinions(cosines, **options)[1]

    def _own_layout(self, classes: int, dim: int) -> Layout:
        check_completion(self._options.completion, classes)
        return slot_fields("slots", classes, self._options.capacity, dim)

    def _derive(
        self, state: Mapping[str, Tensor], equal_classes: EqualClasses
    ) -> dict[str, Tensor]:
        if self._options.completion == "none":
            return {}
        return {"links": text_links(state["text"], equal_classes, self._options.graph_scale)}

    def _kernel_name(self) -> str:
        return "RtaStep"

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> Rta:
        slots = slots_in(tensors, "slots", self._options)
        return Rta(self._options, classes, slots, tensors.get("links"))


RTA = declare(
    RtaCache,
    RtaOptions,
    EVERY_CACHE_CAN | Can.USE_TUNED_COSINES | Can.GIVE_UNCERTAINTY,
    backend="auto",
)
RTA_PAPER = replace(RTA, make=RtaCache.paper)
