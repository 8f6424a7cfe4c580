"""GaussianCache."""

from collections.abc import Mapping, Sequence
from dataclasses import fields

import torch
from torch import Tensor

from fastta.caches.base import Cache
from fastta.caches.blocks import BLOCK_LENGTH
from fastta.caches.layout import Field, Layout, slot_fields, slots_in
from fastta.caches.signals import uninterrupted
from fastta.core import native
from fastta.core.tensors import unit
from fastta.reference.classes import Classes
from fastta.reference.gaussian import LONGEST_INTERVAL, Gaussian, GaussianOptions, Head, Sums

# The names that saved files have for these parts of the state.
INVERSE_TEMPERATURE = "head.cooling"
RECENT = "young"


class GaussianCache(Cache[GaussianOptions, Gaussian]):
    """Class means with one shared covariance, and a correction for the classes CLIP favours.

    `text_features` is (C, d), and the cache lives on its device. `backend` is "auto", "native"
    or "torch". The first 32 steps give CLIP's own logits. Every admitted feature is learned
    from; the entries are each class's latest, kept only to recognise near-copies.

    Options, with their defaults (docs/gaussian.md): alpha=2, balance=1, capacity=5,
    logit_scale=100, min_similarity=None, duplicate_similarity=None, max_age=None.
    """

    _KIND = "gaussian"
    _Options = GaussianOptions

    def _own_layout(self, classes: int, dim: int) -> Layout:
        layout = {
            **slot_fields("slots", classes, self._options.capacity, dim),
            "pending": Field((LONGEST_INTERVAL, dim), class_axis=None, bounds=(-2, 2)),
            "head.directions": Field((classes, dim)),
            "head.offsets": Field((classes,)),
            INVERSE_TEMPERATURE: Field((), empty=1, class_axis=None, bounds=(0, 1)),
            "head.trust": Field((), class_axis=None, bounds=(0, 1)),
        }
        wide, positive = torch.float64, (0, 1e30)
        for group in self._groups_of_sums():
            layout |= {
                f"{group}.seen": Field((), wide, class_axis=None, bounds=positive),
                f"{group}.features": Field((dim,), wide, class_axis=None),
                f"{group}.squares": Field((dim, dim), wide, class_axis=None),
                f"{group}.shares": Field((classes,), wide, bounds=positive),
                f"{group}.counts": Field((classes,), wide, bounds=positive),
                f"{group}.by_class": Field((classes, dim), wide),
            }
        return layout

    def _groups_of_sums(self) -> list[str]:
        return ["sums"] if self._options.max_age is None else ["sums", RECENT]

    def _kernel_name(self) -> str:
        return "GaussianStep"

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> Gaussian:
        def sums(group: str) -> Sums:
            return Sums(*(tensors[f"{group}.{field.name}"] for field in fields(Sums)))

        head = ("head.directions", "head.offsets", INVERSE_TEMPERATURE, "head.trust")
        return Gaussian(
            self._options,
            classes,
            slots_in(tensors, "slots", self._options),
            tensors["pending"],
            Head(*(tensors[name] for name in head)),
            sums("sums"),
            sums(RECENT) if RECENT in self._groups_of_sums() else None,
        )

    def _renumber(self, state: Mapping[str, Tensor], previous: Sequence[int | None]) -> None:
        # Without a share of the past, a new class would look neglected and be pushed forward.
        added = [index for index, source in enumerate(previous) if source is None]
        for group in self._groups_of_sums():
            shares = state[f"{group}.shares"]
            shares[added] = shares.sum() / max(1, len(previous) - len(added))

    def _settle(self) -> None:
        # The host follows the position itself, so that no step has to ask the device for it.
        self._position = int(self._reference.slots.tally.sum())
        self._interval = self._options.interval_of(self._position)
        self._reference.tie_head()

    def _advance(self, features: Tensor, cosines: Tensor | None, out: Tensor, update: bool) -> None:
        if not update:
            return super()._advance(features, cosines, out, update)
        if features.is_cuda and torch.cuda.is_current_stream_capturing():
            raise RuntimeError(
                "a CUDA graph can capture GaussianCache.step only with update=False: "
                "the host decides when to refit, and a replay would never do so"
            )
        try:
            if features.ndim == 1:
                return self._learn(features, out, 1)
            done = 0
            while done < len(features):
                count = min(len(features) - done, self._interval.stop - self._position)
                self._learn(features[done : done + count], out[done : done + count], count)
                done += count
        except BaseException:  # such as Ctrl-C, after some of the steps
            self._settle()
            raise

    def _learn(self, features: Tensor, out: Tensor, count: int) -> None:
        """Take `count` steps within one interval."""
        if self._position + count < self._interval.stop:
            super()._advance(features, None, out, True)
            self._position += count
            return
        with uninterrupted():  # or the interval could end without its refit
            super()._advance(features, None, out, True)
            self._position += count
            self._reference.refit(self._interval)
            self._interval = self._options.interval_of(self._position)

    def _step_block(self, features: Tensor, out: Tensor, update: bool) -> bool:
        length = BLOCK_LENGTH[self._device.type]
        for rows, logits in zip(features.split(length), out.split(length), strict=True):
            units = unit(rows).float().contiguous()
            cosines = self._reference.classes.cosines(units)
            logits.copy_(self._reference.logits(units, cosines))
            if update:
                block = {"block.features": units, "block.cosines": cosines}
                native.run("GaussianAdmitRows", self._device, self._arguments() | block)
        return True
