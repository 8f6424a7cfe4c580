"""The caches. Import them from `fastta`: the modules of this package are private."""

from typing import Any

import torch

from fastta.caches.base import Cache
from fastta.caches.gaussian import GaussianCache
from fastta.caches.rose import RoseCache
from fastta.caches.rta import RtaCache
from fastta.caches.tda import TdaCache
from fastta.core.storage import Record

__all__ = ["GaussianCache", "RoseCache", "RtaCache", "TdaCache"]

_KINDS: dict[str, type[Cache[Any, Any]]] = {
    cache._KIND: cache for cache in (GaussianCache, RoseCache, RtaCache, TdaCache)
}


def restore(record: Record, device: torch.device | str | None, backend: str) -> Cache[Any, Any]:
    """The cache that `record` describes."""
    if record.kind not in _KINDS:
        raise ValueError(f"it holds {record.kind!r}, which is not a cache or a classifier")
    return _KINDS[record.kind]._restore(record, device, backend)
