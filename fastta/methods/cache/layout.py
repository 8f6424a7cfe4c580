"""The tensors of a slot table, and their limits."""

from collections.abc import Mapping

import torch
from torch import Tensor

from fastta.methods.cache.slots import CacheOptions, Slots, Verdict
from fastta.state.layout import Field, Layout, check_state

MAX_SLOTS = 2**24
MAX_STEPS = 2**56
MAX_COMPLETED_CLASSES = {"text": 32_768, "graph": 16_384}


def slot_fields(table: str, classes: int, capacity: int, dim: int) -> Layout:
    if classes * capacity > MAX_SLOTS:
        raise ValueError(
            f"classes × capacity must be at most {MAX_SLOTS:,}, not {classes * capacity:,}"
        )
    return {
        f"{table}.features": Field((classes, capacity, dim), bounds=(-2, 2)),
        f"{table}.ranks": Field((classes, capacity, 2), torch.float64),
        f"{table}.positions": Field((classes, capacity), torch.int64, -1, bounds=(-1, MAX_STEPS)),
        f"{table}.tally": Field(
            (len(Verdict),), torch.int64, class_axis=None, bounds=(0, MAX_STEPS)
        ),
    }


def check_completion(completion: str, classes: int) -> None:
    if classes > MAX_COMPLETED_CLASSES.get(completion, classes):
        raise ValueError(
            f"completion={completion!r} holds a classes × classes matrix and takes at most "
            f"{MAX_COMPLETED_CLASSES[completion]:,} classes, not {classes:,}: use completion='none'"
        )


def slots_in(state: Mapping[str, Tensor], table: str, options: CacheOptions) -> Slots:
    features, ranks, positions, tally = (
        state[f"{table}.{name}"] for name in ("features", "ranks", "positions", "tally")
    )
    return Slots(features, ranks, positions, tally, options)


def check_cache_state(state: Mapping[str, Tensor], layout: Layout) -> None:
    """Raise unless `state` could have come from a cache with this layout."""
    check_state(state, layout)
    if not bool(((state["text"].norm(dim=1) - 1).abs() < 0.01).all()):
        raise ValueError("text must hold rows of unit length")
    for name in layout:
        table, _, part = name.partition(".")
        if part == "positions" and int(state[name].max()) >= int(state[f"{table}.tally"].sum()):
            raise ValueError(f"{name} lies past the end of the stream that {table}.tally counts")
