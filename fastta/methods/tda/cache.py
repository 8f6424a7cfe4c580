"""TdaCache."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from fastta.methods.cache.base import EVERY_CACHE_CAN, Cache
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.layout import slot_fields, slots_in
from fastta.methods.contract import declare
from fastta.methods.tda.block import step_block
from fastta.methods.tda.mathematics import MASK_WIDTH, Tda
from fastta.methods.tda.settings import TdaOptions
from fastta.state.layout import Field, Layout


class TdaCache(Cache[TdaOptions, Tda]):
    """TDA: confident features vote for their class, and doubtful ones against their guesses.

    `text_features` is (C, d), and the cache lives on its device. `backend` is "auto", "native"
    or "torch". `stats` and `positions` describe the positive cache.

    Options, with their defaults (docs/methods.md): capacity=3, alpha=2, beta=5,
    negative_capacity=2, negative_alpha=0.117, logit_scale=100, min_similarity=None,
    duplicate_similarity=None, max_age=None.
    """

    _KIND = "tda"
    _Options = TdaOptions
    _FLEETING = ("negatives.", "masks")  # a mask holds the indices of other classes

    def _own_layout(self, classes: int, dim: int) -> Layout:
        negatives = self._options.negative_capacity
        return {
            **slot_fields("slots", classes, self._options.capacity, dim),
            **slot_fields("negatives", classes, negatives, dim),
            "masks": Field(
                (classes, negatives, MASK_WIDTH), torch.int32, -1, bounds=(-1, classes - 1)
            ),
        }

    def _kernel_name(self) -> str:
        return "TdaStep"

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> Tda:
        slots, negatives = (slots_in(tensors, t, self._options) for t in ("slots", "negatives"))
        return Tda(self._options, classes, slots, negatives, tensors["masks"])

    def _renumber(self, state: Mapping[str, Tensor], previous: Sequence[int | None]) -> None:
        # Removed classes and the padding (-1, so the last item) become `gone`, which sorts last.
        gone = len(previous)
        new_index = {old: new for new, old in enumerate(previous)}
        table = [new_index.get(old, gone) for old in range(self._classes)] + [gone]
        masks = state["masks"]
        renumbered = masks.new_tensor(table)[masks.long()].sort(-1).values
        masks.copy_(renumbered.masked_fill(renumbered == gone, -1))

    def _step_block(
        self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool
    ) -> bool:
        step_block(self._reference, self._arguments(), features, out, update)
        return True


TDA = declare(TdaCache, TdaOptions, EVERY_CACHE_CAN, backend="auto")
