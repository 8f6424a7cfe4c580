"""Reading the learned context from a CoOp checkpoint, without running anything in it."""

import os
from typing import Any

import torch
from torch import Tensor


class _Inert:
    """Stands in for the scheduler, the optimiser and whatever else was pickled with the context."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _empty_dict(*arguments: Any) -> dict[Any, Any]:
    """Stands in for a defaultdict: the loader puts items into real dictionaries only."""
    return {}


def read_context(path: str, width: int) -> Tensor:
    """The (tokens, width) tensor `ctx` under `state_dict`, in fp32."""
    checkpoint = _load(path)
    weights = checkpoint.get("state_dict") if isinstance(checkpoint, dict) else None
    context = weights.get("ctx") if isinstance(weights, dict) else None
    if not isinstance(context, Tensor):
        raise ValueError(f"{path} is not a CoOp checkpoint: it has no ctx under state_dict")
    return checked_context(context, width, f"the context in {path}")


def checked_context(context: Tensor, width: int, origin: str) -> Tensor:
    if context.ndim == 3:
        raise ValueError(f"{origin} is class-specific, and tuning needs one shared by all classes")
    if context.ndim != 2 or not len(context) or context.shape[1] != width:
        raise ValueError(
            f"{origin} has the shape {tuple(context.shape)}, and this model needs "
            f"(tokens, {width}): it was made for another model"
        )
    if not context.isfinite().all():
        raise ValueError(f"{origin} holds NaN or inf")
    return context.detach().to(torch.float32, copy=True)


def _load(path: str) -> Any:
    with open(os.path.expanduser(path), "rb") as file:
        try:
            names = torch.serialization.get_unsafe_globals_in_checkpoint(file)
            stand_ins: list[Any] = [
                (_empty_dict if name == "collections.defaultdict" else _Inert, name)
                for name in names
            ]
            file.seek(0)
            with torch.serialization.safe_globals(stand_ins):
                return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # a foreign pickle can fail in any way
            raise ValueError(f"{path} is damaged, or is not a CoOp checkpoint") from error
