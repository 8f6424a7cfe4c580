"""What every cache does alike: stepping, state, teaching and saving."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, TypeVar

import torch
from torch import Tensor

from fastta import native
from fastta.caches.examples import teach_bonus
from fastta.caches.guard import Guard
from fastta.caches.state import Field, Layout, allocate, carry_over, check_state
from fastta.caches.threshold import threshold_from
from fastta.checks import (
    check_labels,
    check_previous,
    check_rows,
    check_text,
    check_usable,
    check_writable,
    unit_text,
)
from fastta.options import check_flag
from fastta.reference.features import Classes, Twins, product, unit
from fastta.reference.slots import CacheOptions, Slots, Verdict
from fastta.storage import Record, StrPath, write_record

if TYPE_CHECKING:
    from fastta._C import Kernel

# Below this many features, single steps beat the matrix products of a block.
MIN_BLOCK = 8


class Method(Protocol):
    """A method of fastta.reference, which works on the cache's own tensors."""

    @property
    def classes(self) -> Classes: ...
    @property
    def slots(self) -> Slots: ...
    def step(self, feature: Tensor, update: bool) -> Tensor: ...
    def count(self, verdict: Verdict) -> None: ...


OptionsT = TypeVar("OptionsT", bound=CacheOptions)
MethodT = TypeVar("MethodT", bound=Method)
CacheT = TypeVar("CacheT", bound="Cache[Any, Any]")


class Cache(Generic[OptionsT, MethodT]):
    """The base of all caches. A subclass describes its state, and names its method and kernel."""

    _KIND: ClassVar[str]  # in saved files
    _Options: type[OptionsT]

    def __init__(self, text_features: Tensor, *, backend: str = "auto", **options: Any) -> None:
        self._configure(backend, options)
        self._install(self._new_state(unit_text(text_features)))

    def step(self, features: Tensor, *, update: bool = True, out: Tensor | None = None) -> Tensor:
        """Adapted logits: (d,) → (C,), or (B, d) → (B, C) as B steps in order.

        With `update=False` the cache is only read. `out` is an fp32 tensor to fill. A feature
        that is all zeros or holds NaN or inf gives a row of NaN and never enters the cache.
        """
        return self._step(features, None, update, out)

    def similarity(self, features: Tensor) -> Tensor:
        """Each feature's highest cosine to a class, which `min_similarity` is compared with."""
        with self._guard:
            return product(self._units(features), self._state["text"]).amax(-1)

    def calibrate(self, features: Tensor, *, keep: float = 0.95) -> float:
        """Set `min_similarity` to keep about that share of images like these, and return it."""
        with self._guard:
            units = check_usable("features", torch.atleast_2d(self._units(features)))
            self.min_similarity = threshold = threshold_from(self.similarity(units), keep)
        return threshold

    def teach(self, features: Tensor, labels: Tensor | Sequence[int] | int) -> None:
        """Add labelled examples, by class index. No unlabelled feature can push them out."""
        with self._guard:
            units = check_usable("features", torch.atleast_2d(self._units(features)))
            indices = check_labels(labels, len(units), self._classes)
            # Summed on the CPU, where the order of the additions is fixed.
            sums = self._state["examples.sums"]
            sums.copy_(sums.cpu().index_add(0, indices, units.cpu()))
            counts = indices.bincount(minlength=self._classes)
            self._state["examples.counts"].add_(counts.to(self._device))
            self._taught = self._taught or len(units) > 0

    def set_classes(self, text_features: Tensor, previous: Sequence[int | None]) -> None:
        """Change the classes. `previous[i]` is the old index of new class i, or None if new."""
        with self._guard:
            text = unit_text(text_features)
            check_rows("text_features", text, self._dim, self._device)
            previous = check_previous(previous, len(text), self._classes)
            state = self._new_state(text)
            carry_over(self._state, state, self._layout(*text.shape), previous)
            state["text"].copy_(text)
            self._renumber(state, previous)
            self._install(state)

    def stats(self) -> dict[str, Any]:
        """Entries held for each class, and what became of the features seen so far."""
        with self._guard:
            slots = self._method.slots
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

    def positions(self) -> Tensor:
        """(C, capacity): where in the stream each entry came from, and -1 for an empty slot."""
        with self._guard:
            return torch.where(self._method.slots.held(), self._method.slots.positions, -1)

    def reset(self) -> None:
        """Forget the stream and the examples. Options, text and noise stay."""
        with self._guard:
            for name, field in self._layout(self._classes, self._dim).items():
                if field.learned:
                    self._state[name].fill_(field.empty)
            self._refresh()

    def state_dict(self) -> dict[str, Tensor]:
        """A copy of every tensor that the results depend on."""
        with self._guard:
            return {name: tensor.clone() for name, tensor in self._state.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take over the state of a cache of the same kind, shape and options, in place."""
        with self._guard:
            loaded = self._copy_of(state, self._classes, self._dim, self._device)
            twins = Twins.find(loaded["text"])
            current = self._state | self._derived
            for name, tensor in (loaded | self._derive(loaded, twins)).items():
                current[name].copy_(tensor)
            self._method = self._make_method(current, _classes_of(current, twins))
            self._refresh()

    def to(self: CacheT, device: torch.device | str | int) -> CacheT:
        """Move to `device` in place, as a torch.nn.Module does."""
        target = torch.empty(0, device=device).device
        with self._guard:
            if target != self._device:
                self._install(self._copy_of(self._state, self._classes, self._dim, target))
        return self

    def save(self, path: StrPath) -> None:
        """Write the options and the state to a file for `fastta.load`."""
        write_record(path, self._record())

    @property
    def backend(self) -> str:
        """The back end that runs: "native" or "torch"."""
        return "torch" if self._kernel is None else "native"

    @property
    def device(self) -> torch.device:
        return self._device

    @property
    def text(self) -> Tensor:
        """A copy of the text features, at unit length."""
        with self._guard:
            return self._state["text"].clone()

    @property
    def options(self) -> Mapping[str, Any]:
        return MappingProxyType(vars(self._options))

    @property
    def min_similarity(self) -> float | None:
        """Features whose `similarity` is lower get logits, but never enter the cache."""
        return self._options.min_similarity

    @min_similarity.setter
    def min_similarity(self, value: float | None) -> None:
        with self._guard:
            self._options = dataclasses.replace(self._options, min_similarity=value)
            self._state["min_similarity"].fill_(self._threshold())

    def __repr__(self) -> str:
        shape = f"{self._classes} classes, d={self._dim}"
        return f"<{type(self).__name__}: {shape}, {self.backend} on {self._device}>"

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return type(self)._restore, (self._record(), self._device, self._requested_backend)

    # What a subclass provides.

    def _own_layout(self, classes: int, dim: int) -> Layout:
        """The tensors of this method, with a slot table called "slots" among them."""
        raise NotImplementedError

    def _make_method(self, tensors: Mapping[str, Tensor], classes: Classes) -> MethodT:
        """The reference method over the state and the derived tensors."""
        raise NotImplementedError

    def _kernel_name(self) -> str:
        """The fused step in csrc/kernels/."""
        raise NotImplementedError

    def _derive(self, state: Mapping[str, Tensor], twins: Twins) -> dict[str, Tensor]:
        """Tensors that follow from the state and never change, so are not saved."""
        return {}

    def _obstacle(self) -> str | None:
        """Why these options cannot run on the kernels, if so."""
        return None

    def _kernel_options(self) -> dict[str, Any]:
        return dict(vars(self._options))

    def _renumber(self, state: Mapping[str, Tensor], previous: Sequence[int | None]) -> None:
        """Mend, after `set_classes`, whatever copying class by class does not get right."""

    def _settle(self) -> None:
        """Bring the rest into line after the state was made, loaded or reset."""

    def _step_block(self, features: Tensor, out: Tensor, update: bool) -> bool:
        """Run many steps at once on the kernels, or return False if they depend on each other."""
        return False

    # Stepping.

    def _step(
        self, features: Tensor, cosines: Tensor | None, update: bool, out: Tensor | None
    ) -> Tensor:
        if update is not True:
            update = check_flag("update", update)
        with self._guard:
            features = check_rows("features", features, self._dim, self._device)
            shape = (self._classes,) if features.ndim == 1 else (len(features), self._classes)
            if cosines is not None:
                cosines = check_rows("cosines", cosines, self._classes, self._device)
                if cosines.shape != shape:
                    raise ValueError(f"cosines must have shape {shape}, not {tuple(cosines.shape)}")
            if out is not None:
                check_writable("out", out, shape, self._device)
            elif len(shape) == 1:
                out = torch.empty_like(self._row)  # the quickest way to a new tensor
            else:
                out = self._row.new_empty(shape)

            self._advance(features, cosines, out, update)
            if self._taught:
                self._add_examples(features, out)
        return out

    def _advance(self, features: Tensor, cosines: Tensor | None, out: Tensor, update: bool) -> None:
        if self._kernel is None:
            rows, results = torch.atleast_2d(features, out)
            for index, result in enumerate(results):
                tuned = None if cosines is None else torch.atleast_2d(cosines)[index]
                result.copy_(self._reference_step(unit(rows[index]).float(), tuned, update))
        elif (
            features.ndim == 1
            or len(features) < MIN_BLOCK
            or not self._step_block(features, out, update)
        ):
            self._kernel.step(features, cosines, out, update, torch.get_num_threads())

    def _reference_step(self, feature: Tensor, tuned: Tensor | None, update: bool) -> Tensor:
        given = () if tuned is None else (tuned.float(),)
        if all(bool(row.isfinite().all()) for row in (feature, *given)):
            return self._method.step(feature, update, *given)
        if update:
            self._method.count(Verdict.INVALID)
        return torch.full_like(self._row, math.nan)

    def _add_examples(self, features: Tensor, out: Tensor) -> None:
        sums, counts = self._state["examples.sums"], self._state["examples.counts"]
        rows, results = torch.atleast_2d(features, out)
        for chunk, logits in zip(rows.split(1024), results.split(1024), strict=True):
            logits += teach_bonus(logits, unit(chunk).float(), sums, counts)

    def _units(self, features: Tensor) -> Tensor:
        return unit(check_rows("features", features, self._dim, self._device)).float()

    # State.

    def _configure(self, backend: str, options: Mapping[str, Any]) -> None:
        self._options = self._Options.parse(type(self).__name__, options)
        self._requested_backend = backend
        self._guard = Guard()

    def _arguments(self) -> dict[str, Any]:
        """The options and tensors, under the names that the kernels read."""
        return self._kernel_options() | self._state | self._derived

    def _threshold(self) -> float:
        return -math.inf if self._options.min_similarity is None else self._options.min_similarity

    def _layout(self, classes: int, dim: int) -> Layout:
        return {
            "text": Field((classes, dim), learned=False),
            "min_similarity": Field(
                (), empty=self._threshold(), class_axis=None, learned=False, bounds=(-math.inf, 1)
            ),
            "examples.sums": Field((classes, dim)),
            "examples.counts": Field((classes,), bounds=(0, 1e30)),
            **self._own_layout(classes, dim),
        }

    # Tensors made in inference mode could not be written to outside it.
    @torch.inference_mode(False)
    def _new_state(self, text: Tensor) -> dict[str, Tensor]:
        state = allocate(self._layout(*text.shape), text.device)
        state["text"].copy_(text)
        return state

    @torch.inference_mode(False)
    def _copy_of(
        self, source: Mapping[str, Tensor], classes: int, dim: int, device: torch.device
    ) -> dict[str, Tensor]:
        layout = self._layout(classes, dim)
        check_state(source, layout)
        state = allocate(layout, device)
        for name, tensor in state.items():
            tensor.copy_(source[name].detach().cpu().to(tensor.dtype))
        return state

    @torch.inference_mode(False)
    def _install(self, state: dict[str, Tensor]) -> None:
        """Switch to `state`. Whatever can fail comes first, so a failure changes nothing."""
        text = state["text"]
        backend = native.choose_backend(self._requested_backend, text.device, self._obstacle())
        twins = Twins.find(text)
        derived = self._derive(state, twins)
        tensors = state | derived
        kernel: Kernel | None = None
        if backend == "native":
            kernel = native.bind(self._kernel_name(), text.device, self._kernel_options() | tensors)

        self._state, self._derived, self._kernel = state, derived, kernel
        self._method = self._make_method(tensors, _classes_of(state, twins))
        self._device, (self._classes, self._dim) = text.device, text.shape
        self._row = text.new_empty(len(text))
        workspace = [] if kernel is None else [kernel.workspace]
        self._guard.protect(text.device, [*tensors.values(), *workspace])
        self._refresh()

    def _refresh(self) -> None:
        """Read again what the host keeps about the state."""
        self._taught = bool(self._state["examples.counts"].any())
        threshold = self._state["min_similarity"]
        if bool(threshold != self._threshold()):
            self.min_similarity = float(threshold) if threshold >= -1 else None
        self._settle()

    def _record(self) -> Record:
        with self._guard:
            return Record(self._KIND, {"options": dict(self.options)}, self.state_dict())

    @classmethod
    def _restore(
        cls: type[CacheT], record: Record, device: torch.device | str | None, backend: str
    ) -> CacheT:
        cache = cls.__new__(cls)
        cache._configure(backend, record.settings["options"])
        classes, dim = check_text("the saved text", record.tensors.get("text")).shape
        target = torch.empty(0, device="cpu" if device is None else device).device
        cache._install(cache._copy_of(record.tensors, classes, dim, target))
        return cache


def _classes_of(state: Mapping[str, Tensor], twins: Twins) -> Classes:
    return Classes(state["text"], twins, state["min_similarity"])
