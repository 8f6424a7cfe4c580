"""A state as named tensors: making, checking and rearranging it from one description."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.tensors import wide_dtype

MAX_STATE_BYTES = 2**35


@dataclass(frozen=True)
class Field:
    """One tensor of the state."""

    shape: tuple[int, ...]
    dtype: torch.dtype = torch.float32  # float64 stands for the widest that the device has
    empty: float = 0  # its value in a new cache
    class_axis: int | None = 0  # None: not by class, so kept whole if the classes change
    learned: bool = True  # False: given at construction, so kept by reset()
    bounds: tuple[float, float] = (-1e30, 1e30)

    def new(self, device: torch.device) -> Tensor:
        dtype = wide_dtype(device) if self.dtype == torch.float64 else self.dtype
        return torch.full(self.shape, self.empty, dtype=dtype, device=device)


Layout = Mapping[str, Field]


def allocate(layout: Layout, device: torch.device) -> dict[str, Tensor]:
    size = sum(math.prod(field.shape) * field.dtype.itemsize for field in layout.values())
    if size > MAX_STATE_BYTES:
        raise ValueError(
            f"these classes, dimensions, capacity and noise need {size / 2**30:,.0f} GiB of "
            f"state; the limit is {MAX_STATE_BYTES // 2**30} GiB"
        )
    return {name: field.new(device) for name, field in layout.items()}


def check_state(state: Mapping[str, Tensor], layout: Layout) -> None:
    """Raise unless `state` has the tensors of this layout, within their bounds."""
    if missing := sorted(layout.keys() - state.keys()):
        raise ValueError(f"the state lacks {', '.join(missing)}: is it from another method?")
    if extra := sorted(state.keys() - layout.keys()):
        raise ValueError(f"the state also holds {', '.join(extra)}: is it from another method?")

    for name, field in layout.items():
        tensor = state[name]
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, not {type(tensor).__name__}")
        if tensor.shape != field.shape:
            raise ValueError(f"{name} must have shape {field.shape}, not {tuple(tensor.shape)}")
        if tensor.dtype != field.dtype and not (
            tensor.is_floating_point() and field.dtype.is_floating_point
        ):
            raise TypeError(f"{name} must be {field.dtype}, not {tensor.dtype}")
        low, high = field.bounds
        if tensor.numel() and not low <= tensor.min().item() <= tensor.max().item() <= high:
            raise ValueError(f"{name} holds NaN, or a value outside {low:g} to {high:g}")


def carry_over(
    old: Mapping[str, Tensor],
    new: Mapping[str, Tensor],
    layout: Layout,
    previous: Sequence[int | None],
) -> None:
    """Copy into `new` what `old` has for the classes that stay, and whatever is not by class."""
    targets = [index for index, source in enumerate(previous) if source is not None]
    sources = [source for source in previous if source is not None]
    for name, field in layout.items():
        if field.class_axis is not None:
            by_class = new[name].movedim(field.class_axis, 0)
            by_class[targets] = old[name].movedim(field.class_axis, 0)[sources]
        elif old[name].shape == field.shape:
            new[name].copy_(old[name])


def rows_in(state: Mapping[str, Tensor], name: str) -> int:
    """The length of a list that a state may hold. `check_state` judges whether it is one."""
    tensor = state.get(name)
    return tensor.numel() if isinstance(tensor, Tensor) else 0


def renumbered_indices(indices: Tensor, previous: Sequence[int | None]) -> Tensor:
    """Class indices once new class i is old class `previous[i]`, with −1 for a lost class."""
    moved = {old: new for new, old in enumerate(previous)}
    return indices.new_tensor([moved.get(index, -1) for index in indices.tolist()])
