"""The launches and barriers that docs/gpu.md lists, as the emulation counts them."""

import ctypes
import os
from typing import NamedTuple

import pytest
import torch
from torch.nn.functional import normalize

from fastta import GaussianCache, RoseCache, RtaCache, TdaCache
from fastta.core import native

pytestmark = pytest.mark.skipif(
    os.environ.get("FASTTA_EMULATED_GPU") != "132 1 1 232448 8",
    reason="runs in scripts/sanitize.sh cuda-counts",
)


class Counts(NamedTuple):
    launches: int
    cooperative_launches: int
    grid_barriers: int
    cluster_barriers: int
    block_barriers: int


def counted(work):
    library = ctypes.CDLL(native.extension().__file__)
    totals = (ctypes.c_int64 * len(Counts._fields)).in_dll(library, "fastta_emulated_counts")
    totals[:] = [0] * len(totals)
    work()
    return Counts(*totals)


def text_of(classes):
    return normalize(torch.randn(classes, 512, generator=torch.Generator().manual_seed(0)))


def rta_without_completion(text):
    return RtaCache(text, completion="none")


@pytest.mark.parametrize(
    ("make", "classes", "expected"),
    [
        (RoseCache, 5, Counts(1, 0, 0, 0, 16)),
        (RoseCache, 100, Counts(1, 0, 0, 1, 11)),
        (RoseCache, 1000, Counts(1, 1, 1, 0, 11)),
        (RoseCache.paper, 1000, Counts(1, 1, 3, 0, 22)),
        (RtaCache, 100, Counts(1, 0, 0, 2, 17)),
        (RtaCache, 1000, Counts(1, 1, 2, 0, 17)),
        (rta_without_completion, 1000, Counts(1, 1, 1, 0, 17)),
        (TdaCache, 1000, Counts(1, 1, 2, 0, 17)),
        (GaussianCache, 1000, Counts(1, 1, 1, 0, 9)),
    ],
)
def test_a_step_that_admits(make, classes, expected):
    text = text_of(classes)
    cache = make(text)
    cache.step(text[0])
    assert counted(lambda: cache.step(text[1])) == expected
    assert cache.stats()["admissions"] == 2


def test_gaussian_takes_about_one_barrier_for_each_row_of_a_block():
    text, rows = text_of(1000), 256
    cache = GaussianCache(text)
    state = cache.state_dict()
    state["slots.tally"][0] = 8192  # where the next refit is far off
    state |= {"head.follow": torch.tensor(1.0), "trend.foresight": torch.tensor(9.0)}
    cache.load_state_dict(state)

    features = text[torch.arange(rows) * 37 % len(text)]
    assert counted(lambda: cache.step(features)) == Counts(1, 1, 3, 0, 272)
    assert cache.state_dict()["pending"].any(1).sum() == rows
