"""GaussianCache."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.tensors import unit
from fastta.methods.cache.base import EVERY_CACHE_CAN, Cache
from fastta.methods.cache.blocks import BLOCK_LENGTH
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.layout import slot_fields, slots_in
from fastta.methods.contract import Can, declare
from fastta.methods.gaussian.head import SAME_SCENE, Head, Sums
from fastta.methods.gaussian.mathematics import LONGEST_INTERVAL, Gaussian, GaussianOptions
from fastta.methods.gaussian.trend import CONSTANTS, Trend
from fastta.state.layout import Field, Layout, allocate
from fastta.state.signals import uninterrupted

# The names that saved files have for these parts of the state.
INVERSE_TEMPERATURE = "head.cooling"
RECENT = "young"

ADDED_IN_VERSION_2 = ("added", "head.bias", "head.follow", "head.same_scene", "trend.")
DROPPED_IN_VERSION_2 = "head.trust"  # the step never read it, and each refit computed it anew
ADDED_IN_VERSION_3 = ("head.novelty", "head.in_play", "sums.reach", f"{RECENT}.reach")


class GaussianCache(Cache[GaussianOptions, Gaussian]):
    """Class means with one shared covariance, and a prior that follows the stream.

    `text_features` is (C, d), and the cache lives on its device. `backend` is "auto", "native"
    or "torch". The first 32 steps give CLIP's own logits. With `aux_dim`, each step also takes
    the features of a second model. The entries are each class's latest, and do not vote.

    Options, with their defaults (docs/gaussian.md): alpha=2, balance=1, follow=1, aux_dim=None,
    use_aux=True, capacity=5, logit_scale=100, min_similarity=None, duplicate_similarity=None,
    max_age=None.
    """

    _KIND = "gaussian"
    _Options = GaussianOptions

    def step(
        self,
        features: Tensor,
        *,
        aux: Tensor | None = None,
        update: bool = True,
        out: Tensor | None = None,
    ) -> Tensor:
        """Adapted logits: (d,) → (C,), or (B, d) → (B, C) as B steps in order.

        `aux` has a row of `aux_dim` for each feature. With `update=False` the cache is only read.
        `out` is an fp32 tensor to fill. A feature or aux feature that is all zeros or holds NaN or
        inf gives a row of NaN and is not learned from.
        """
        if not self._options.use_aux:
            aux = None
        elif aux is None and self._options.aux_dim is not None:
            raise ValueError(
                f"this cache was made with aux_dim={self._options.aux_dim}, so each step needs aux"
            )
        elif aux is not None and self._options.aux_dim is None:
            raise ValueError("this cache takes no aux: make it with aux_dim, the width of aux")
        return self._step(features, aux, update, out)

    def _extra_input(self) -> tuple[str, int]:
        return "aux", self._options.aux_width

    def _own_layout(self, classes: int, dim: int) -> Layout:
        width = dim + self._options.aux_width
        layout = {
            **slot_fields("slots", classes, self._options.capacity, dim),
            "pending": Field((LONGEST_INTERVAL, width), class_axis=None, bounds=(-2, 2)),
            "added": Field((LONGEST_INTERVAL, classes), class_axis=1),
            "head.directions": Field((classes, width)),
            "head.offsets": Field((classes,)),
            INVERSE_TEMPERATURE: Field((), empty=1, class_axis=None, bounds=(0, 1)),
            "head.bias": Field((classes,)),
            "head.novelty": Field((classes,)),
            "head.in_play": Field((), empty=1, class_axis=None, bounds=(0, 1)),
            "head.follow": Field((), class_axis=None, bounds=(0, 10)),
            "head.same_scene": Field((), empty=SAME_SCENE, class_axis=None, bounds=(0, 1)),
            "trend.slow": Field((classes,), empty=1, bounds=(0, 1e7)),
            "trend.fast": Field((classes,), empty=1, bounds=(0, 1e7)),
            "trend.weights": Field((2,), class_axis=None, bounds=(0, 1)),
            "trend.foresight": Field((), empty=1, class_axis=None, bounds=(0, 1e7)),
            "trend.count": Field((), class_axis=None, bounds=(0, 1e7)),
            "trend.anchor": Field((dim,), class_axis=None, bounds=(-2, 2)),
        }
        wide, positive = torch.float64, (0, 1e30)
        for group in self._groups_of_sums():
            layout |= {
                f"{group}.seen": Field((), wide, class_axis=None, bounds=positive),
                f"{group}.features": Field((width,), wide, class_axis=None),
                f"{group}.squares": Field((width, width), wide, class_axis=None),
                f"{group}.shares": Field((classes,), wide, bounds=positive),
                f"{group}.reach": Field((classes,), wide, bounds=positive),
                f"{group}.counts": Field((classes,), wide, bounds=positive),
                f"{group}.by_class": Field((classes, width), wide),
            }
        return layout

    def _groups_of_sums(self) -> list[str]:
        return ["sums"] if self._options.max_age is None else ["sums", RECENT]

    def _kernel_name(self) -> str:
        return "GaussianStep"

    def _kernel_options(self) -> dict[str, Any]:
        return super()._kernel_options() | {f"trend.{k}": v for k, v in CONSTANTS.items()}

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> Gaussian:
        named = {**tensors, "head.inverse_temperature": tensors[INVERSE_TEMPERATURE]}

        def parts(group: str, kind: Any) -> Any:
            return kind(*(named[f"{group}.{field.name}"] for field in fields(kind)))

        return Gaussian(
            self._options,
            classes,
            slots_in(tensors, "slots", self._options),
            tensors["pending"],
            tensors["added"],
            parts("head", Head),
            parts("trend", Trend),
            parts("sums", Sums),
            parts(RECENT, Sums) if RECENT in self._groups_of_sums() else None,
        )

    def _upgrade(self, state: Mapping[str, Tensor], layout: Layout) -> Mapping[str, Tensor]:
        """An earlier format keeps its sums, and its head gives the logits until a refit."""
        if ADDED_IN_VERSION_3[0] in state:
            return state
        new = ADDED_IN_VERSION_3 + (ADDED_IN_VERSION_2 if DROPPED_IN_VERSION_2 in state else ())
        missing = {name: field for name, field in layout.items() if name.startswith(new)}
        added = allocate(missing, torch.device("cpu"))
        for group in self._groups_of_sums():  # not knowing their reach, leave all classes in play
            reach = added[f"{group}.reach"]
            reach += float(state.get(f"{group}.seen", reach).sum()) / len(reach)
        return added | {name: t for name, t in state.items() if name != DROPPED_IN_VERSION_2}

    def _renumber(self, state: Mapping[str, Tensor], previous: Sequence[int | None]) -> None:
        # Without a share of the past, a new class would look neglected and be pushed forward.
        added = [index for index, source in enumerate(previous) if source is None]
        for group in self._groups_of_sums():
            for shares in (state[f"{group}.shares"], state[f"{group}.reach"]):
                shares[added] = shares.sum() / max(1, len(previous) - len(added))
        for shares in (state["trend.slow"], state["trend.fast"]):
            shares /= shares.mean().clamp(min=1e-30)

    def _settle(self) -> None:
        # The host follows the position itself, so that no step has to ask the device for it.
        self._position = int(self._reference.slots.tally.sum())
        self._interval = self._options.interval_of(self._position)
        self._reference.tie_head()

    def _advance(self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool) -> None:
        if not update:
            return super()._advance(features, extra, out, update)
        if features.is_cuda and torch.cuda.is_current_stream_capturing():
            raise RuntimeError(
                "a CUDA graph can capture GaussianCache.step only with update=False: "
                "the host decides when to refit, and a replay would never do so"
            )
        try:
            if features.ndim == 1:
                return self._learn(features, extra, out, 1)
            done = 0
            while done < len(features):
                count = min(len(features) - done, self._interval.stop - self._position)
                rows = slice(done, done + count)
                self._learn(
                    features[rows], None if extra is None else extra[rows], out[rows], count
                )
                done += count
        except BaseException:  # such as Ctrl-C, after some of the steps
            self._settle()
            raise

    def _learn(self, features: Tensor, aux: Tensor | None, out: Tensor, count: int) -> None:
        """Take `count` steps within one interval."""
        if self._position + count < self._interval.stop:
            super()._advance(features, aux, out, True)
            self._position += count
            return
        with uninterrupted():  # or the interval could end without its refit
            super()._advance(features, aux, out, True)
            self._position += count
            self._reference.refit(self._interval)
            self._interval = self._options.interval_of(self._position)

    def _reference_step(self, feature: Tensor, extra: Tensor | None, update: bool) -> Tensor:
        return super()._reference_step(feature, None if extra is None else unit(extra), update)

    def _step_block(
        self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool
    ) -> bool:
        length = BLOCK_LENGTH[self._device.type]
        for first in range(0, len(features), length):
            rows = slice(first, first + length)
            joined = unit(features[rows]).float().contiguous()
            if extra is not None:
                joined = torch.cat([joined, unit(extra[rows]).float()], 1)
                joined.masked_fill_(joined[:, -1:].isnan(), torch.nan)
            cosines = self._reference.classes.cosines(joined[:, : self._dim])
            logits = out[rows].copy_(self._reference.head_logits(joined, cosines))
            if update:
                block = {"block.joined": joined, "block.cosines": cosines, "block.logits": logits}
                native.run("GaussianAdmitRows", self._device, self._arguments() | block)
            else:
                self._reference.apply_trend(logits, cosines)
        return True


GAUSSIAN = declare(GaussianCache, GaussianOptions, EVERY_CACHE_CAN | Can.USE_AUX, backend="auto")
