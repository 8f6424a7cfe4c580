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
from fastta.methods.cache.layout import slots_in
from fastta.methods.contract import Can, declare
from fastta.methods.gaussian.head import Head
from fastta.methods.gaussian.layout import INVERSE_TEMPERATURE, RECENT, groups_of_sums, layout_of
from fastta.methods.gaussian.mathematics import Gaussian
from fastta.methods.gaussian.migrations import current_state
from fastta.methods.gaussian.settings import GaussianOptions, GaussianSettings
from fastta.methods.gaussian.sums import ClassSums, RowSums, Sums
from fastta.methods.gaussian.teaching import Correction
from fastta.methods.gaussian.trend import Trend
from fastta.state.layout import Layout
from fastta.state.signals import uninterrupted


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
    _SETTINGS = GaussianSettings()  # a subclass can try others
    _FLEETING = ("added", "trend.")

    _correction: Correction | None = None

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
        if aux is None and self._options.aux_width:
            raise ValueError(
                f"this cache was made with aux_dim={self._options.aux_dim}, so each step needs aux"
            )
        return self._step(features, self._used(aux), update, out)

    def teach(
        self, features: Tensor, labels: Tensor | Sequence[int] | int, *, aux: Tensor | None = None
    ) -> None:
        """Add labelled examples, by class index. They overrule names that they contradict.

        A feature that is taught again replaces its earlier example. Examples without `aux` say
        nothing about the aux features.
        """
        self._teach(features, labels, self._used(aux))

    def _used(self, aux: Tensor | None) -> Tensor | None:
        if aux is not None and self._options.use_aux and self._options.aux_dim is None:
            raise ValueError("this cache takes no aux: make it with aux_dim, the width of aux")
        return aux if self._options.use_aux else None

    def _aux_width(self) -> int:
        return self._options.aux_width

    def _extra_input(self) -> tuple[str, int]:
        return "aux", self._options.aux_width

    def _own_layout(self, classes: int, dim: int) -> Layout:
        return layout_of(classes, dim, self._options, self._SETTINGS)

    def _kernel_name(self) -> str:
        return "GaussianStep"

    def _kernel_options(self) -> dict[str, Any]:
        settings = {f"settings.{name}": value for name, value in vars(self._SETTINGS).items()}
        return super()._kernel_options() | settings

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> Gaussian:
        named = {**tensors, "head.inverse_temperature": tensors[INVERSE_TEMPERATURE]}

        def build(kind: Any, group: str, **given: Any) -> Any:
            names = [field.name for field in fields(kind) if field.name not in given]
            return kind(**{name: named[f"{group}.{name}"] for name in names}, **given)

        def sums(group: str) -> Sums:
            return Sums(build(RowSums, group), build(ClassSums, group))

        return Gaussian(
            self._options,
            self._SETTINGS,
            classes,
            slots_in(tensors, "slots", self._options),
            tensors["pending"],
            tensors["added"],
            build(Head, "head"),
            build(Trend, "trend", settings=self._SETTINGS),
            sums("sums"),
            sums(RECENT) if RECENT in groups_of_sums(self._options) else None,
        )

    def _upgrade(self, state: Mapping[str, Tensor], layout: Layout) -> Mapping[str, Tensor]:
        return current_state(state, layout)

    def _renumber(self, state: Mapping[str, Tensor], previous: Sequence[int | None]) -> None:
        # Without a share of the past, a new class would look neglected and be pushed forward.
        added = [index for index, source in enumerate(previous) if source is None]
        for group in groups_of_sums(self._options):
            for shares in (state[f"{group}.shares"], state[f"{group}.reach"]):
                shares[added] = shares.sum() / max(1, len(previous) - len(added))
        for shares in (state["trend.slow"], state["trend.fast"]):
            shares /= shares.mean().clamp(min=1e-30)

    def _settle(self) -> None:
        self._find_position()
        self._reference.tie_head()

    def _settle_examples(self) -> None:
        super()._settle_examples()
        self._examples = self._kept.examples.to(self._device)
        self._has_only_summed = len(self._examples) < int(self._state["examples.counts"].sum())
        self._outdate_correction()

    def _find_position(self) -> None:
        """The host follows the position itself, so that no step has to ask the device for it."""
        self._position = int(self._reference.slots.tally.sum())
        self._interval = self._options.interval_of(self._position)

    def _outdate_correction(self) -> None:
        """The next step fits it, so that examples can be taught one by one at little cost."""
        self._is_correction_current = False
        if self._device.type == "cuda" and self._examples:  # a CUDA graph's replay would not
            self._current_correction()

    @torch.inference_mode(False)
    def _current_correction(self) -> Correction:
        held = self._correction
        if held is not None and self._is_correction_current:
            return held
        fitted = self._reference.correction_from(self._examples)
        place = (fitted.directions.shape, self._device)
        if held is None or (held.directions.shape, held.directions.device) != place:
            held = self._correction = fitted
        for name, tensor in vars(held).items():  # in place, where a CUDA graph reads it
            tensor.copy_(getattr(fitted, name))
        self._guard.protect_too([*vars(held).values(), *vars(self._examples).values()])
        self._is_correction_current = True
        return held

    def _add_examples(self, features: Tensor, extra: Tensor | None, out: Tensor) -> None:
        if self._has_only_summed:  # too many to keep, or from a file that kept none
            super()._add_examples(features, extra, out)
        if self._examples:
            out.copy_(self._current_correction().apply(out, _joined(features, extra)))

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
            self._find_position()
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
            self._outdate_correction()
            self._interval = self._options.interval_of(self._position)

    def _reference_step(self, feature: Tensor, extra: Tensor | None, update: bool) -> Tensor:
        return super()._reference_step(feature, None if extra is None else unit(extra), update)

    def _step_block(
        self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool
    ) -> bool:
        length = BLOCK_LENGTH[self._device.type]
        for first in range(0, len(features), length):
            rows = slice(first, first + length)
            joined = _joined(features[rows], None if extra is None else extra[rows])
            cosines = self._reference.classes.cosines(joined[:, : self._dim])
            logits = out[rows].copy_(self._reference.head_logits(joined, cosines))
            if update:
                block = {"block.joined": joined, "block.cosines": cosines, "block.logits": logits}
                native.run("GaussianAdmitRows", self._device, self._arguments() | block)
            else:
                self._reference.apply_trend(logits, cosines)
        return True


def _joined(features: Tensor, aux: Tensor | None) -> Tensor:
    """Joined rows. One whose aux is unusable is all NaN."""
    joined = unit(features).float().contiguous()
    if aux is not None:
        joined = torch.cat([joined, unit(aux).float()], -1)
        joined.masked_fill_(joined[..., -1:].isnan(), torch.nan)
    return joined


_CAN = EVERY_CACHE_CAN | Can.USE_AUX | Can.TEACH_WITH_AUX
GAUSSIAN = declare(GaussianCache, GaussianOptions, _CAN, backend="auto")
