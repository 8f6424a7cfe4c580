"""The orders in which a labelled set can reach a method."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices = NDArray[np.int64]


def stream_order(kind: str, labels: Tensor, seed: int) -> Tensor:
    """The rows of one stream, in order. `kind` is a name, or "name:amount" where it has one.

    A label below zero marks an image of no class. Only "mixed" keeps those.
    """
    name, amount = parse_stream(kind)
    classes = labels.cpu().numpy()
    # NumPy promises this generator's output for ever, so a seed names the same order everywhere.
    random = np.random.RandomState(seed)
    rows = np.arange(len(classes)) if name == "mixed" else np.flatnonzero(classes >= 0)
    if name != "given":
        rows = random.permutation(rows)
    if name in _RESHAPERS:
        rows = rows[_RESHAPERS[name](classes[rows], amount, random)]
    return torch.from_numpy(rows).long()


def parse_stream(kind: str) -> tuple[str, float]:
    """Split "subset:0.5" into its name and amount, checking both."""
    name, colon, written = kind.partition(":")
    if name not in STREAMS:
        raise ValueError(f"unknown stream {name!r}: choose from {', '.join(STREAMS)}")
    if name not in _AMOUNTS:
        if colon:
            raise ValueError(f"the stream {name!r} takes no amount, but got {kind!r}")
        return name, math.nan
    default, meaning, allowed = _AMOUNTS[name]
    try:
        amount = float(written) if colon else default
    except ValueError:
        amount = math.nan
    if not (math.isfinite(amount) and allowed(amount)):
        raise ValueError(f"the amount in {kind!r} must be {meaning}, as in {name}:{default:g}")
    return name, amount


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


_RESHAPERS = {"sorted": _sorted, "subset": _subset, "long-tailed": _long_tailed, "first": _first}
_AMOUNTS: dict[str, tuple[float, str, Callable[[float], bool]]] = {
    "subset": (0.2, "a share of the classes, above 0 and at most 1", lambda x: 0 < x <= 1),
    "long-tailed": (100, "a ratio of at least 1", lambda x: x >= 1),
    "first": (300, "a whole number of images", lambda x: x >= 1 and x == int(x)),
}
STREAMS = ("shuffled", "given", *_RESHAPERS, "mixed")
