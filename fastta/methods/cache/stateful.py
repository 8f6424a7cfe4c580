"""The life of a cache's state: making, changing, moving and saving it."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.checks import check_previous, check_rows, check_text, unit_text
from fastta.core.tensors import EqualClasses
from fastta.io.records import write_record
from fastta.methods.cache.calibration import Calibration
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.examples import Examples
from fastta.methods.cache.layout import check_cache_state
from fastta.methods.cache.slots import CacheOptions, Slots, Verdict
from fastta.state.access import StateLock, guarded
from fastta.state.layout import Field, Layout, allocate, carry_over
from fastta.state.records import Record, StrPath
from fastta.state.signals import uninterrupted

if TYPE_CHECKING:
    from fastta._C import Kernel


class Reference(Protocol):
    """A method of fastta.reference, which works on the cache's own tensors."""

    @property
    def classes(self) -> Classes: ...
    @property
    def slots(self) -> Slots: ...
    def step(self, feature: Tensor, update: bool) -> Tensor: ...
    def count(self, verdict: Verdict) -> None: ...


OptionsT = TypeVar("OptionsT", bound=CacheOptions)
ReferenceT = TypeVar("ReferenceT", bound=Reference)
CacheT = TypeVar("CacheT", bound="Stateful[Any, Any]")


class Kept(NamedTuple):
    """The parts of a state that grow, up to a limit. They stay on the CPU."""

    examples: Examples
    calibration: Calibration | None = None

    def tensors(self) -> dict[str, Tensor]:
        return self.examples.tensors() | (self.calibration.tensors() if self.calibration else {})


class Stateful(Generic[OptionsT, ReferenceT]):
    """A subclass describes its tensors, and names the reference method and kernel that use them."""

    _KIND: ClassVar[str]  # in saved files
    _Options: type[OptionsT]

    _options: OptionsT
    _reference: ReferenceT
    _guard: StateLock
    _state: dict[str, Tensor]
    _kept: Kept
    _derived: dict[str, Tensor]
    _device: torch.device
    _classes: int
    _dim: int

    def __init__(self, text_features: Tensor, *, backend: str = "auto", **options: Any) -> None:
        self._configure(backend, options)
        self._install(self._new_state(unit_text(text_features)))

    @guarded
    @uninterrupted()
    def set_classes(self, text_features: Tensor, previous: Sequence[int | None]) -> None:
        """Change the classes. `previous[i]` is the old index of new class i, or None if new."""
        text = unit_text(text_features)
        check_rows("text_features", text, self._dim, self._device)
        previous = check_previous(previous, len(text), self._classes)
        state = self._new_state(text)
        carry_over(self._state, state, self._layout(*text.shape), previous)
        state["text"].copy_(text)
        self._renumber(state, previous)
        examples, calibration = self._kept
        if calibration is not None:
            calibration = calibration.for_classes(text, previous)
            state["min_similarity"].fill_(_as_bar(calibration.threshold()))
        self._install(state, Kept(examples.renumbered(previous), calibration))

    @guarded
    @uninterrupted()
    def reset(self) -> None:
        """Forget the stream and the examples. Options, text and noise stay."""
        for name, field in self._layout(self._classes, self._dim).items():
            if field.learned:
                self._state[name].fill_(field.empty)
        self._kept = self._kept._replace(examples=self._kept.examples[:0])
        self._refresh()

    @guarded
    def state_dict(self) -> dict[str, Tensor]:
        """A copy of every tensor that the results depend on."""
        return {
            name: tensor.clone() for name, tensor in (self._state | self._kept.tensors()).items()
        }

    @guarded
    @uninterrupted()
    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        """Take over the state of a cache of the same kind, shape and options, in place."""
        loaded, kept = self._copy_of(state, self._classes, self._dim, self._device)
        # A captured CUDA graph holds the addresses of the equal classes' indices too.
        has_same_text = torch.equal(loaded["text"], self._state["text"])
        equal_classes = (
            self._reference.classes.equal_classes
            if has_same_text
            else EqualClasses.find(loaded["text"])
        )
        current = self._state | self._derived
        for name, tensor in (loaded | self._derive(loaded, equal_classes)).items():
            current[name].copy_(tensor)
        self._reference = self._make_reference(current, _classes_of(current, equal_classes))
        self._kept = kept
        self._refresh()

    @guarded
    @uninterrupted()
    def to(self: CacheT, device: torch.device | str | int) -> CacheT:
        """Move to `device` in place, as a torch.nn.Module does."""
        target = torch.empty(0, device=device).device
        if target != self._device:
            state, _ = self._copy_of(self._state, self._classes, self._dim, target)
            self._install(state, self._kept)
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
    @guarded
    def text(self) -> Tensor:
        """A copy of the text features, at unit length."""
        return self._state["text"].clone()

    @property
    def options(self) -> Mapping[str, Any]:
        return MappingProxyType(vars(self._options))

    @property
    def min_similarity(self) -> float | None:
        """Features whose `similarity` is lower get logits, but never enter the cache."""
        return self._options.min_similarity

    @min_similarity.setter
    @guarded
    def min_similarity(self, value: float | None) -> None:
        self._options = dataclasses.replace(self._options, min_similarity=value)
        self._state["min_similarity"].fill_(self._threshold())
        self._kept = self._kept._replace(calibration=None)

    def __repr__(self) -> str:
        shape = f"{self._classes} classes, d={self._dim}"
        return f"<{type(self).__name__}: {shape}, {self.backend} on {self._device}>"

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return type(self)._restore, (self._record(), self._device, self._requested_backend)

    # What a subclass provides.

    def _own_layout(self, classes: int, dim: int) -> Layout:
        """The tensors of this method, with a slot table called "slots" among them."""
        raise NotImplementedError

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> ReferenceT:
        """The reference method over the state and the derived tensors."""
        raise NotImplementedError

    def _kernel_name(self) -> str:
        """The fused step in csrc/kernels/."""
        raise NotImplementedError

    def _derive(
        self, state: Mapping[str, Tensor], equal_classes: EqualClasses
    ) -> dict[str, Tensor]:
        """Tensors that follow from the state and never change, so are not saved."""
        return {}

    def _aux_width(self) -> int:
        """The width of the aux features that are kept with the examples."""
        return 0

    def _obstacle(self) -> str | None:
        """Why these options cannot run on the kernels, if so."""
        return None

    def _kernel_options(self) -> dict[str, Any]:
        return vars(self._options) | {"duplicate_similarity": self._options.duplicate_bar}

    def _renumber(self, state: Mapping[str, Tensor], previous: Sequence[int | None]) -> None:
        """Mend, after `set_classes`, whatever copying class by class does not get right."""

    def _upgrade(self, state: Mapping[str, Tensor], layout: Layout) -> Mapping[str, Tensor]:
        """A state in `layout`, from one that an earlier release may have saved."""
        return state

    def _settle(self) -> None:
        """Bring the rest into line after the state was made, loaded or reset."""

    def _settle_examples(self) -> None:
        """Likewise, and after the examples have changed."""
        self._taught = bool(self._state["examples.counts"].any())

    # The rest is the same for all.

    def _configure(self, backend: str, options: Mapping[str, Any]) -> None:
        self._options = self._Options.parse(type(self).__name__, options)
        self._requested_backend = backend
        self._guard = StateLock()

    def _arguments(self) -> dict[str, Any]:
        """The options and tensors, under the names that the kernels read."""
        return self._kernel_options() | self._state | self._derived

    def _threshold(self) -> float:
        return _as_bar(self._options.min_similarity)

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
    ) -> tuple[dict[str, Tensor], Kept]:
        layout = self._layout(classes, dim)
        examples = Examples.read(source, classes, dim, self._aux_width())
        kept = Kept(examples, Calibration.read(source, classes, dim))
        source = {name: source[name] for name in source.keys() - kept.tensors().keys()}
        source = self._upgrade(source, layout)
        check_cache_state(source, layout)
        state = allocate(layout, device)
        for name, tensor in state.items():
            tensor.copy_(source[name].detach().cpu().to(tensor.dtype))
        return state, kept

    @torch.inference_mode(False)
    def _install(self, state: dict[str, Tensor], kept: Kept | None = None) -> None:
        """Switch to `state`. Whatever can fail comes first, so a failure changes nothing."""
        text = state["text"]
        kept = kept or Kept(Examples.none(text.shape[1], self._aux_width()))
        backend = native.choose_backend(self._requested_backend, text.device, self._obstacle())
        equal_classes = EqualClasses.find(text)
        derived = self._derive(state, equal_classes)
        tensors = state | derived
        kernel: Kernel | None = None
        if backend == "native":
            kernel = native.bind(self._kernel_name(), text.device, self._kernel_options() | tensors)

        self._state, self._kept, self._derived, self._kernel = state, kept, derived, kernel
        self._reference = self._make_reference(tensors, _classes_of(state, equal_classes))
        self._device, (self._classes, self._dim) = text.device, text.shape
        self._row = text.new_empty(len(text))
        workspace = [] if kernel is None else [kernel.workspace]
        self._guard.protect(text.device, [*tensors.values(), *workspace])
        self._refresh()

    def _refresh(self) -> None:
        """Read again what the host keeps about the state."""
        threshold = self._state["min_similarity"]
        if bool(threshold != self._threshold()):
            value = float(threshold) if threshold >= -1 else None
            self._options = dataclasses.replace(self._options, min_similarity=value)
            threshold.fill_(self._threshold())
        self._settle()
        self._settle_examples()

    @guarded
    def _record(self) -> Record:
        settings = {"options": dict(self.options)}
        return Record(self._KIND, settings, self.state_dict())

    @classmethod
    def _restore(
        cls: type[CacheT], record: Record, device: torch.device | str | None, backend: str
    ) -> CacheT:
        cache = cls.__new__(cls)
        cache._configure(backend, record.settings["options"])
        classes, dim = check_text("the saved text", record.tensors.get("text")).shape
        target = torch.empty(0, device="cpu" if device is None else device).device
        cache._install(*cache._copy_of(record.tensors, classes, dim, target))
        return cache


def _as_bar(min_similarity: float | None) -> float:
    return -math.inf if min_similarity is None else min_similarity


def _classes_of(state: Mapping[str, Tensor], equal_classes: EqualClasses) -> Classes:
    return Classes(state["text"], equal_classes, state["min_similarity"])
