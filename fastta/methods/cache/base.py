"""What every cache does alike with features: stepping, rejection, teaching and counting."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from fastta.core.checks import check_labels, check_rows, check_usable, check_writable
from fastta.core.options import check_flag
from fastta.core.tensors import product, unit
from fastta.methods.cache.calibration import Calibration
from fastta.methods.cache.examples import Examples, teach_bonus
from fastta.methods.cache.slots import Verdict
from fastta.methods.cache.stateful import OptionsT, ReferenceT, Stateful
from fastta.methods.contract import Can
from fastta.methods.threshold import threshold_from
from fastta.state.access import guarded
from fastta.state.signals import uninterrupted

# Below this many features, single steps beat the matrix products of a block.
MIN_BLOCK = 8

EVERY_CACHE_CAN = (
    Can.ONLY_READ
    | Can.TEACH
    | Can.SET_CLASSES
    | Can.RESET
    | Can.SAVE
    | Can.COUNT
    | Can.SHOW_ENTRIES
    | Can.REJECT
)


class Cache(Stateful[OptionsT, ReferenceT]):
    """The base of all caches."""

    # Tensors by class that mean nothing once the classes or the stream have moved on, by prefix.
    _FLEETING: ClassVar[tuple[str, ...]] = ()

    def step(self, features: Tensor, *, update: bool = True, out: Tensor | None = None) -> Tensor:
        """Adapted logits: (d,) → (C,), or (B, d) → (B, C) as B steps in order.

        With `update=False` the cache is only read. `out` is an fp32 tensor to fill. A feature
        that is all zeros or holds NaN or inf gives a row of NaN and never enters the cache.
        """
        return self._step(features, None, update, out)

    @guarded
    def similarity(self, features: Tensor) -> Tensor:
        """Each feature's highest cosine to a class, which `min_similarity` is compared with."""
        return product(self._units(features), self._state["text"]).amax(-1)

    @guarded
    def calibrate(self, features: Tensor, *, keep: float = 0.95) -> float:
        """Set `min_similarity` to keep about that share of images like these, and return it.

        `set_classes` then sets it anew, from these images.
        """
        units = check_usable("features", torch.atleast_2d(self._units(features)))
        self.min_similarity = threshold = threshold_from(self.similarity(units), keep)
        calibration = Calibration.of(units, self._state["text"], keep)
        self._kept = self._kept._replace(calibration=calibration)
        return threshold

    def teach(self, features: Tensor, labels: Tensor | Sequence[int] | int) -> None:
        """Add labelled examples, by class index. No unlabelled feature can push them out.

        A feature that is taught again replaces its earlier example.
        """
        self._teach(features, labels, None)

    @guarded
    def stats(self) -> dict[str, Any]:
        """Entries held for each class, and what became of the features seen so far."""
        slots = self._reference.slots
        entries, tally = slots.held().sum(1).tolist(), slots.tally.tolist()
        return {
            "entries": entries,
            "steps": sum(tally),
            "admissions": tally[Verdict.FILLED] + tally[Verdict.REPLACED],
            "replacements": tally[Verdict.REPLACED],
            "invalid": tally[Verdict.INVALID],
            "rejected": tally[Verdict.REJECTED],
            "duplicates": tally[Verdict.DUPLICATE],
        }

    @guarded
    def positions(self) -> Tensor:
        """(C, capacity): where in the stream each entry came from, and -1 for an empty slot."""
        return torch.where(self._reference.slots.held(), self._reference.slots.positions, -1)

    @guarded
    @uninterrupted()
    def _teach(self, features: Tensor, labels: Any, aux: Tensor | None) -> None:
        new = self._as_examples(features, labels, aux)
        kept, replaced = self._kept.examples.followed_by(new)
        self._change_examples(kept, new, replaced)

    @guarded
    @uninterrupted()
    def _take_back(self, features: Tensor, labels: Sequence[int]) -> None:
        """Make way for images that were taught under these labels, and are about to be again."""
        earlier = self._as_examples(features, labels, None)
        kept, gone = self._kept.examples.without(earlier, self._state["examples.counts"].cpu())
        self._change_examples(kept, gone[:0], gone)

    def _as_examples(self, features: Tensor, labels: Any, aux: Tensor | None) -> Examples:
        """On the CPU, where the order of additions is fixed."""
        units = check_usable("features", torch.atleast_2d(self._units(features)))
        shape = (len(units), self._aux_width())
        if aux is None:
            aux = units.new_zeros(shape)
        else:
            aux = torch.atleast_2d(check_rows("aux", aux, shape[1], self._device))
            if aux.shape != shape:
                raise ValueError(f"aux must have shape {shape}, not {tuple(aux.shape)}")
            aux = check_usable("aux", unit(aux).float())
        return Examples(units, aux, check_labels(labels, len(units), self._classes)).to("cpu")

    def _change_examples(self, kept: Examples, added: Examples, removed: Examples) -> None:
        sums, counts = self._state["examples.sums"], self._state["examples.counts"]
        changes = zip(added.totals(self._classes), removed.totals(self._classes), strict=True)
        for total, (more, less) in zip((sums, counts), changes, strict=True):
            total += (more - less).to(self._device)
        sums.masked_fill_(counts[:, None] == 0, 0)  # or rounding would be left
        self._kept = self._kept._replace(examples=kept)
        self._settle_examples()

    @guarded
    def _state_of_class(self, index: int) -> dict[str, Tensor]:
        """All that was learned of one class, on the CPU, for `_bring_back`."""
        examples = self._kept.examples[self._kept.examples.labels == index]
        own = {name: part.to("cpu", copy=True) for name, part in self._views_of(index).items()}
        return own | examples.tensors()

    @guarded
    @uninterrupted()
    def _bring_back(self, states: Mapping[int, tuple[Mapping[str, Tensor], int]]) -> None:
        """Give new classes what was learned of them earlier.

        Beside each state stands the number of its examples that have had another label since.
        """
        examples = self._kept.examples
        replaced = examples[:0]
        for index, (state, relabelled) in states.items():
            for name, part in self._views_of(index).items():
                part.copy_(state[name])
            if "examples.labels" in state:
                labels = torch.full_like(state["examples.labels"], index)
                own = Examples(state["examples.features"], state["examples.aux"], labels)
                is_relabelled = own.most_like(examples, relabelled)
                examples, replaced = own[~is_relabelled] + examples, replaced + own[is_relabelled]
        self._change_examples(examples.thinned(), replaced[:0], replaced)
        self._refresh()

    def _views_of(self, index: int) -> dict[str, Tensor]:
        return {
            name: self._state[name].select(field.class_axis, index)
            for name, field in self._layout(self._classes, self._dim).items()
            if field.class_axis is not None
            and field.learned
            and not name.startswith(self._FLEETING)
        }

    def _extra_input(self) -> tuple[str, int]:
        """The name and width of the rows that `step` may take beside the features."""
        return "cosines", self._classes

    def _step_block(
        self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool
    ) -> bool:
        """Run many steps at once on the kernels, or return False if they depend on each other."""
        return False

    def _step(
        self, features: Tensor, extra: Tensor | None, update: bool, out: Tensor | None
    ) -> Tensor:
        if update is not True:
            update = check_flag("update", update)
        with self._guard.lock:  # as @guarded does, with a call fewer
            self._guard.follow()
            features = check_rows("features", features, self._dim, self._device)
            shape = (self._classes,) if features.ndim == 1 else (len(features), self._classes)
            if extra is not None:
                name, width = self._extra_input()
                extra, wanted = check_rows(name, extra, width, self._device), (*shape[:-1], width)
                if extra.shape != wanted:
                    raise ValueError(f"{name} must have shape {wanted}, not {tuple(extra.shape)}")
            if out is not None:
                check_writable("out", out, shape, self._device)
                features = _apart_from(out, features)
                extra = extra if extra is None else _apart_from(out, extra)
            elif len(shape) == 1:
                out = torch.empty_like(self._row)  # the quickest way to a new tensor
            else:
                out = self._row.new_empty(shape)

            self._advance(features, extra, out, update)
        return out

    def _advance(self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool) -> None:
        if self._kernel is None:
            rows, results = torch.atleast_2d(features, out)
            for index, result in enumerate(results):
                own = None if extra is None else torch.atleast_2d(extra)[index]
                with uninterrupted():
                    result.copy_(self._reference_step(unit(rows[index]).float(), own, update))
        elif (
            features.ndim == 1
            or len(features) < MIN_BLOCK
            or not self._step_block(features, extra, out, update)
        ):
            self._kernel.step(features, extra, out, update, torch.get_num_threads())
        if self._taught:
            self._add_examples(features, extra, out)

    def _reference_step(self, feature: Tensor, extra: Tensor | None, update: bool) -> Tensor:
        given = () if extra is None else (extra.float(),)
        if all(bool(row.isfinite().all()) for row in (feature, *given)):
            return self._reference.step(feature, update, *given)
        if update:
            self._reference.count(Verdict.INVALID)
        return torch.full_like(self._row, math.nan)

    def _add_examples(self, features: Tensor, extra: Tensor | None, out: Tensor) -> None:
        sums, counts = self._state["examples.sums"], self._state["examples.counts"]
        rows, results = torch.atleast_2d(features, out)
        for chunk, logits in zip(rows.split(1024), results.split(1024), strict=True):
            logits += teach_bonus(logits, unit(chunk).float(), sums, counts)

    def _units(self, features: Tensor) -> Tensor:
        return unit(check_rows("features", features, self._dim, self._device)).float()


def _apart_from(out: Tensor, given: Tensor) -> Tensor:
    """`given`, or a copy of it if writing to `out` might change it."""
    is_shared = given.untyped_storage().data_ptr() == out.untyped_storage().data_ptr()
    return given.clone() if is_shared else given
