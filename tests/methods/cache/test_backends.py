"""Which back end runs, and what the PyTorch one does without."""

import sys
import types
import warnings

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fastta import RoseCache
from fastta.core import native, tensors

CUDA = torch.device("cuda", 0)


@pytest.fixture
def install(monkeypatch):
    """Stands a module in for the compiled one."""

    def forget():
        for cached in (native.extension, native._cuda_problem, native._warn_once):
            cached.cache_clear()

    def install(**attributes):
        module = types.SimpleNamespace(__file__="_C.so", source_hash=native.source_hash())
        vars(module).update(attributes)
        monkeypatch.setitem(sys.modules, "fastta._C", module if attributes else None)
        forget()

    yield install
    forget()


@pytest.mark.native
def test_the_kernels_run_by_default(method, text):
    assert method(text).backend == "native"


@pytest.mark.parametrize("option", [{"eviction": "fifo"}, {"refinement": "gradient"}])
def test_ablations_run_on_pytorch_alone(text, option):
    assert RoseCache(text, **option).backend == "torch"
    with pytest.raises(RuntimeError, match="runs on the PyTorch back end alone"):
        RoseCache(text, backend="native", **option)


def test_without_the_kernels(install, text):
    install()
    assert RoseCache(text).backend == "torch"
    with pytest.raises(RuntimeError, match="installed without its kernels"):
        RoseCache(text, backend="native")


@pytest.mark.parametrize(
    ("build", "advice"),
    [
        ({"has_cuda": False}, "FASTTA_CUDA=ON pip install"),
        ({"has_cuda": True, "cuda_problem": lambda _: "old driver"}, "old driver.*Update"),
    ],
)
def test_cuda_without_working_kernels_warns_once_or_raises(install, build, advice):
    install(**build)
    with pytest.warns(RuntimeWarning, match=advice):
        assert native.choose_backend("auto", CUDA) == "torch"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert native.choose_backend("auto", CUDA) == "torch"
    with pytest.raises(RuntimeError, match=advice):
        native.choose_backend("native", CUDA)


@pytest.mark.skipif(not native._SOURCES.is_dir(), reason="needs fastta imported from a checkout")
def test_a_stale_binary_is_refused(install):
    install(source_hash="of other sources")
    with pytest.raises(ImportError, match="was not built from the sources"):
        native.extension()


class NoFloat64(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        assert all(getattr(leaf, "dtype", None) != torch.float64 for leaf in tree_leaves(result))
        return result


def test_a_device_without_float64(method, text, features, monkeypatch):
    def run():
        cache = method(text, backend="torch", max_age=50, duplicate_similarity=0.9)
        cache.teach(features[:2], [0, 1])
        first = cache.step(features[:40])
        cache.set_classes(text, range(7))
        return torch.cat([first, cache.step(features[40:70])])

    expected = run()
    assert tensors.wide_dtype(torch.device("mps")) == torch.float32
    monkeypatch.setattr(tensors, "DEVICES_WITHOUT_FLOAT64", ("cpu",))
    with NoFloat64():
        assert_close(run(), expected, rtol=0, atol=5e-3)
