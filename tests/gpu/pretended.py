"""A second device that computes on the CPU, and is as strict as CUDA about mixing with it.

It finds tensors that were made on the wrong device, on a machine without a GPU. A process can't
get rid of it again, so only one that runs nothing else may call `install`.
"""

import functools

import torch
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

NAME = "pretended"

aten = torch.ops.aten
_FACTORIES = "empty.memory_format empty_strided arange arange.start arange.start_step eye linspace"
_TAKE_CPU_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        with torch.inference_mode(held.is_inference()):
            self = cls._make_wrapper_subclass(
                cls, held.shape, dtype=held.dtype, device=f"{NAME}:0", **layout
            )
        self.held = held
        return self

    def __repr__(self):
        return f"Elsewhere({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, _, args=(), kwargs=None):
        kwargs = kwargs or {}
        _check_devices(operation, args, kwargs)
        comes_home = kwargs.get("device") == torch.device("cpu")
        result = _on_the_cpu(operation, args, kwargs)
        if comes_home:
            return result
        given = {id(_held(x)): x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)}
        return tree_map_only(
            torch.Tensor, lambda x: given[id(x)] if id(x) in given else cls(x), result
        )


def _held(tensor):
    return tensor.held if isinstance(tensor, Elsewhere) else tensor


def _on_the_cpu(operation, args, kwargs):
    args, kwargs = tree_map_only(Elsewhere, _held, (args, kwargs))
    return operation(*args, **kwargs | ({"device": "cpu"} if "device" in kwargs else {}))


def _check_devices(operation, args, kwargs):
    """CUDA takes from the CPU only copies, single numbers, and indices into its own tensors."""
    if operation.overloadpacket in (aten.copy_, aten._has_compatible_shallow_copy_type):
        return
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{operation} got a generator of the CPU")
    if operation.overloadpacket in _TAKE_CPU_INDICES and isinstance(args[0], Elsewhere):
        args = (args[0], *args[2:])
    on_cpu = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x) and x.is_cpu]
    writes_to_cpu = operation._schema.is_mutable and any(x is args[0] for x in on_cpu)
    if writes_to_cpu or any(x.ndim > 0 for x in on_cpu):
        raise RuntimeError(f"{operation} got tensors on two devices")


def _make(operation, *args, **kwargs):
    return Elsewhere(_on_the_cpu(operation, args, kwargs | {"device": "cpu"}))


def _copy(source, target, non_blocking=False):
    _held(target).copy_(_held(source))
    return target


@functools.cache
def install():
    """Makes `NAME` a device. The result must be kept alive."""
    _setup_privateuseone_for_python_backend(NAME)
    getattr(torch, NAME).get_amp_supported_dtype = lambda: [torch.float16, torch.bfloat16]
    library = torch.library.Library("aten", "IMPL")
    for name in _FACTORIES.split():
        packet, _, overload = name.partition(".")
        operation = getattr(getattr(aten, packet), overload or "default")
        library.impl(name, functools.partial(_make, operation), "PrivateUse1")
    library.impl("_copy_from", _copy, "PrivateUse1")
    return library
