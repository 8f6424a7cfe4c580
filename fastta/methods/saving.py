"""Methods in saved files: a cache by itself, and a method's part of a Classifier."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from fastta.methods.adapter import Adapter
from fastta.methods.cache.base import Cache
from fastta.methods.contract import Can, Maker
from fastta.methods.factory import CUSTOM, VIEW_OPTIONS, MethodSpec, choose_method, option_names
from fastta.methods.gaussian.cache import GaussianCache
from fastta.methods.registry import PRESETS
from fastta.methods.rose.cache import RoseCache
from fastta.methods.rta.cache import RtaCache
from fastta.methods.tda.cache import TdaCache
from fastta.state.records import Record, nested, unnested

_OWN_STATE = "state_dict"  # the kind of a method that is made anew and then given its state
_CACHES: dict[str, type[Cache[Any, Any]]] = {
    cache._KIND: cache for cache in (GaussianCache, RoseCache, RtaCache, TdaCache)
}


def restore_cache(
    record: Record, device: torch.device | str | None, backend: str
) -> Cache[Any, Any]:
    if record.kind not in _CACHES:
        raise ValueError(f"it holds {record.kind!r}, which is not a cache or a classifier")
    return _CACHES[record.kind]._restore(record, device, backend)


def method_settings(adapter: Adapter) -> dict[str, Any]:
    spec = adapter.spec
    options = dict(sorted(spec.describe(adapter.method).items()))
    if spec.name in PRESETS:
        names = option_names(spec.name)
        options = {name: value for name, value in options.items() if name in names}
    return {"method": spec.name, "options": options, "min_similarity": adapter.min_similarity}


def method_state(adapter: Adapter) -> tuple[dict[str, Any] | None, dict[str, Tensor]]:
    """What the method has learned: the value of the setting "cache", and its tensors."""
    method = adapter.method
    if method is None:
        return None, {}
    if isinstance(method, Cache):
        record = method._record()
    elif Can.SAVE in adapter.can:
        record = Record(_OWN_STATE, {}, dict(method.state_dict()))
    else:
        raise TypeError(
            "only fastta's caches, and methods with state_dict and load_state_dict, can be saved, "
            f"not a {type(method).__name__}"
        )
    return {"kind": record.kind, "settings": record.settings}, nested("cache", record.tensors)


def saved_spec(saved: Mapping[str, Any], given: str | Maker | None) -> MethodSpec:
    """A file names a user's method, but only the caller may have its code run."""
    name, options = saved["method"], saved["options"]
    if name in PRESETS:
        if given not in (None, name):
            raise ValueError(f"it was made with --method {name}, not {given}")
        return choose_method(name, options)
    if given is not None and given not in PRESETS:
        known = option_names(given)
        return choose_method(given, {k: v for k, v in options.items() if k in known})
    if given is not None:
        raise ValueError(f"it was made with --method {name}, not {given}")
    if saved["cache"]["kind"] == _OWN_STATE:
        known_as = "a method of your own" if name == CUSTOM else name
        raise ValueError(f"it was made with {known_as}: give that as the method again")
    views = choose_method("zero-shot", {k: options[k] for k in VIEW_OPTIONS}).views
    return MethodSpec(name, None, views, None, {})


def restore_adapter(
    record: Record, spec: MethodSpec, text: Tensor, logit_scale: float, backend: str, **offers: Any
) -> Adapter:
    saved, state = record.settings["cache"], unnested("cache", record.tensors)
    cache = None
    is_users = spec.contract is not None and spec.name not in PRESETS  # perhaps a subclass of ours
    if saved is not None and saved["kind"] != _OWN_STATE and not is_users:
        cache = restore_cache(Record(**saved, tensors=state), text.device, backend)
    adapter = Adapter(spec, text, logit_scale, cache, backend=backend, **offers)
    if saved is not None and cache is None:
        adapter.require(Can.SAVE)
        adapter.method.load_state_dict({k: v.to(text.device) for k, v in state.items()})
    adapter.min_similarity = record.settings["min_similarity"]
    return adapter
