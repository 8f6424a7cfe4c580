"""Loading the compiled kernels, and deciding where they can run."""

import functools
import hashlib
import importlib
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import torch

from fastta.core.options import check_choice

if TYPE_CHECKING:
    from fastta._C import Kernel

BACKENDS = ("auto", "native", "torch")

_CPU = torch.device("cpu")
_SOURCES = Path(__file__).resolve().parents[2] / "csrc"
_NOT_BUILT = "this fastta was installed without its kernels: reinstall it without FASTTA_NATIVE=OFF"


@functools.cache
def extension() -> ModuleType | None:
    """The compiled module, or None if fastta was installed without it."""
    try:
        module = importlib.import_module("fastta._C")
    except ModuleNotFoundError:
        return None
    if (_SOURCES / "bindings.cpp").exists() and module.source_hash != source_hash():
        raise ImportError(
            f"{module.__file__} was not built from the sources in {_SOURCES}: "
            "run `pip install .` again"
        )
    return module


def source_hash() -> str:
    """Identifies the contents of csrc/, as CMakeLists.txt does at build time."""
    paths = (path for path in _SOURCES.rglob("*") if path.suffix in (".h", ".cpp", ".cu"))
    digests = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths)
    return hashlib.sha256(";".join(digests).encode()).hexdigest()[:16]


def choose_backend(requested: str, device: torch.device, obstacle: str | None = None) -> str:
    """Resolve "auto", and refuse "native" where it cannot run.

    `obstacle` is the caller's own reason, if it has one, why the kernels do not apply.
    """
    if check_choice("backend", requested, BACKENDS) == "torch":
        return "torch"
    reason = obstacle or obstacle_on(device)
    if reason is None:
        return "native"
    if requested == "native":
        raise RuntimeError(f"backend='native' is not available: {reason}")
    if obstacle is None and extension() is not None and device.type == "cuda":
        _warn_once(f"fastta runs on its slower PyTorch back end: {reason}")
    return "torch"


def obstacle_on(device: torch.device) -> str | None:
    """Why the kernels can't run on the device, if they can't."""
    if extension() is None:
        return _NOT_BUILT
    if device == _CPU or device.type == "cpu":  # the common case first: `device.type` is slow
        return None
    if device.type == "cuda":
        return _cuda_problem(device.index or 0)
    return f"there are no kernels for {device.type} devices"


@functools.cache
def _cuda_problem(index: int) -> str | None:
    module = extension()
    assert module is not None
    if not module.has_cuda:
        return (
            "it was built without CUDA. Install the CUDA toolkit, then rebuild with "
            "`FASTTA_CUDA=ON pip install --force-reinstall --no-deps .`"
        )
    problem = module.cuda_problem(index)
    advice = "Update the driver, or rebuild with a CUDA toolkit that suits the driver and the GPU"
    return f"its CUDA kernels cannot start ({problem}). {advice}" if problem else None


@functools.cache
def _warn_once(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=2)


@contextmanager
def forced_route(route: str, *, shared_memory: bool = True) -> Iterator[None]:
    """For tests and benchmarks: CUDA steps that are bound meanwhile take this route, if they can.

    It is "block", "cluster" or "grid", or "none" to let them choose: see csrc/cuda/route.h.
    """
    module = extension()
    if module is None or not module.has_cuda:
        yield
        return
    module.force_cuda_plans(getattr(module.Route, route), shared_memory)
    try:
        yield
    finally:
        module.force_cuda_plans(module.Route.none, True)


def bind(name: str, device: torch.device, arguments: dict[str, Any]) -> "Kernel":
    """The kernel `name` of csrc/kernels/, with its arguments checked and its workspace ready."""
    module = extension()
    assert module is not None, "choose_backend said native"
    allocate = functools.partial(torch.empty, dtype=torch.uint8, device=device)
    return module.Kernel(name, arguments, allocate)


def run(name: str, device: torch.device, arguments: dict[str, Any]) -> None:
    """Run a kernel once. On CUDA it is queued on the current stream."""
    bind(name, device, arguments).run(torch.get_num_threads())
