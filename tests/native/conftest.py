"""These tests also run under sanitizers, and on emulated CUDA: see scripts/sanitize.sh."""

import os

import pytest
import torch

from fastta.core import native

EMULATED = "FASTTA_EMULATED_GPU" in os.environ
# The emulation and CUDA's racecheck are so slow that their cases must be few and small.
SMALL = EMULATED or "FASTTA_SMALL_CASES" in os.environ


@pytest.fixture(autouse=True)
def poisoned_memory():
    """In this mode torch.empty is full of NaN, so a read of unwritten memory shows."""
    if native.extension() is None:
        pytest.skip("needs the compiled kernels")
    torch.use_deterministic_algorithms(True, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


def targets():
    sets = [] if native.extension() is None else native.extension().instruction_sets()
    return ["emulated"] if EMULATED else [*sets, pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(params=targets())
def device(request):
    """Each instruction set of this processor in turn, and CUDA."""
    sets = native.extension().instruction_sets()
    if request.param in sets:
        native.extension().use_instruction_set(request.param)
    with native.forced_route("grid"):  # or shapes as small as these would all get one block
        yield torch.device("cuda" if request.param == "cuda" else "cpu")
    native.extension().use_instruction_set(sets[-1])
