"""The orders in which a labelled set can reach a method."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]

REPEATS = "+repeats"
LEAST_DRAWS = 1000  # the length, with repeats, of a stream that has fewer images


def stream_order(kind: str, labels: Tensor, seed: int) -> Tensor:
    """The rows of one stream, in order. `kind` is as `parse_stream` takes it.

    A label below zero marks an image of no class. Only "mixed" keeps those.
    """
    name, amount, repeats = parse_stream(kind)
    classes = labels.cpu().numpy()
    # NumPy promises this generator's output for ever, so a seed names the same order everywhere.
    random = np.random.RandomState(seed)
    rows = np.arange(len(classes)) if name == "mixed" else np.flatnonzero(classes >= 0)
    if name != "given":
        rows = random.permutation(rows)

    if name in _DOMINATED:
        rows = rows[_DOMINATED[name](classes[rows], amount, random, repeats)]
    else:
        if name in _SELECTIONS:
            rows = rows[_SELECTIONS[name](classes[rows], amount, random)]
        if repeats:
            rows = random.choice(rows, len(rows) if name == "first" else _draws(rows))
        if name in _ARRANGEMENTS:
            rows = rows[_ARRANGEMENTS[name](classes[rows], amount, random)]
    return torch.from_numpy(rows).long()


def parse_stream(kind: str) -> tuple[str, float, bool]:
    """Split "subset:0.5+repeats" into its name, its amount and whether it repeats, and check it."""
    repeats = kind.endswith(REPEATS)
    name, colon, written = kind.removesuffix(REPEATS).partition(":")
    if name not in STREAMS:
        raise ValueError(
            f"unknown stream {name!r}: choose from {', '.join(STREAMS)}, with or without {REPEATS}"
        )
    if repeats and name == "given":
        raise ValueError(f"the stream 'given' is as listed, so it cannot be {kind!r}")
    if name not in _AMOUNTS:
        if colon:
            raise ValueError(f"the stream {name!r} takes no amount, but got {kind!r}")
        return name, math.nan, repeats
    default, meaning, allowed = _AMOUNTS[name]
    try:
        amount = float(written) if colon else default
    except ValueError:
        amount = math.nan
    if not (math.isfinite(amount) and allowed(amount)):
        raise ValueError(f"the amount in {kind!r} must be {meaning}, as in {name}:{default:g}")
    return name, amount, repeats


def _draws(rows: Indices) -> int:
    return max(len(rows), LEAST_DRAWS)


def _ranks(labels: Indices, random: np.random.RandomState) -> Indices:
    """For each row, the place of its class in a random order of the classes present."""
    present, inverse = np.unique(labels, return_inverse=True)
    return random.permutation(len(present))[inverse]


def _sorted(labels: Indices, _: float, random: np.random.RandomState) -> Indices:
    return np.argsort(_ranks(labels, random), kind="stable")


def _subset(labels: Indices, share: float, random: np.random.RandomState) -> Indices:
    ranks = _ranks(labels, random)
    return np.flatnonzero(ranks < max(1, round(share * (ranks.max() + 1))))


def _long_tailed(labels: Indices, ratio: float, random: np.random.RandomState) -> Indices:
    ranks = _ranks(labels, random)
    last = max(ranks.max(), 1)
    kept = []
    for rank in range(ranks.max() + 1):
        rows = np.flatnonzero(ranks == rank)
        kept.append(rows[: max(1, round(len(rows) * ratio ** (-rank / last)))])
    # Shuffled again, or the rare classes' few images would all come early.
    return random.permutation(np.concatenate(kept))


def _first(labels: Indices, count: float, _: np.random.RandomState) -> Indices:
    return np.arange(min(len(labels), int(count)))


def _some_classes(labels: Indices, count: float, random: np.random.RandomState) -> Indices:
    return np.flatnonzero(_ranks(labels, random) < count)


def _switch(labels: Indices, _: float, random: np.random.RandomState) -> Indices:
    ranks = _ranks(labels, random)
    return np.argsort(ranks > ranks.max() // 2, kind="stable")


def _bursts(labels: Indices, length: float, _: np.random.RandomState) -> Indices:
    return np.arange(len(labels)).repeat(int(length))


def _dominant(
    labels: Indices, share: float, random: np.random.RandomState, repeats: bool
) -> Indices:
    ranks = _ranks(labels, random)
    return _blend(ranks == 0, ranks > 0, share, random, repeats)


def _one_class(labels: Indices, _: float, random: np.random.RandomState, repeats: bool) -> Indices:
    return _dominant(labels, 1, random, repeats)


def _pair(labels: Indices, ratio: float, random: np.random.RandomState, repeats: bool) -> Indices:
    ranks = _ranks(labels, random)
    return _blend(ranks == 0, ranks == 1, ratio / (ratio + 1), random, repeats)


def _one_then_all(
    labels: Indices, count: float, random: np.random.RandomState, repeats: bool
) -> Indices:
    rows, own = np.arange(len(labels)), np.flatnonzero(_ranks(labels, random) == 0)
    if repeats:
        return np.concatenate([random.choice(own, int(count)), random.choice(rows, _draws(rows))])
    return np.concatenate([own[: int(count)], np.setdiff1d(rows, own[: int(count)])])


def _blend(
    is_common: NDArray[np.bool_],
    is_rare: NDArray[np.bool_],
    share: float,
    random: np.random.RandomState,
    repeats: bool,
) -> Indices:
    """The common rows, and enough rare ones to leave them that share. Below 1, at least one."""
    common, rare = np.flatnonzero(is_common), np.flatnonzero(is_rare)
    length = _draws(common) if repeats else len(common) / share
    count = max(1, round(length * (1 - share))) if share < 1 and len(rare) else 0
    if repeats:
        common, rare = random.choice(common, int(length) - count), random.choice(rare, count)
    return random.permutation(np.concatenate([common, rare[:count]]))


def _whole(most: float) -> Callable[[float], bool]:
    return lambda x: 1 <= x <= most and x == int(x)


# Rows are selected, then drawn with repeats if that is asked for, then arranged.
_SELECTIONS = {
    "subset": _subset,
    "classes": _some_classes,
    "long-tailed": _long_tailed,
    "first": _first,
}
_ARRANGEMENTS = {"sorted": _sorted, "switch": _switch, "bursts": _bursts}
# These draw their own repeats, to keep their proportions.
_DOMINATED = {
    "one-class": _one_class,
    "dominant": _dominant,
    "pair": _pair,
    "one-then-all": _one_then_all,
}
_AMOUNTS: dict[str, tuple[float, str, Callable[[float], bool]]] = {
    "subset": (0.2, "a share of the classes, above 0 and at most 1", lambda x: 0 < x <= 1),
    "classes": (10, "a whole number of classes", _whole(math.inf)),
    "long-tailed": (100, "a ratio of at least 1", lambda x: x >= 1),
    "first": (300, "a whole number of images", _whole(math.inf)),
    "bursts": (10, "a whole number of copies, at most 1,000", _whole(1000)),
    "dominant": (0.9, "a share of the images, from 0.01 to 1", lambda x: 0.01 <= x <= 1),
    "pair": (99, "a ratio of at least 1", lambda x: x >= 1),
    "one-then-all": (3000, "a whole number of images, at most 1,000,000", _whole(1e6)),
}
STREAMS = ("shuffled", "given", *_ARRANGEMENTS, *_SELECTIONS, *_DOMINATED, "mixed")
