"""The options of `tda`. docs/methods.md explains each."""

from dataclasses import dataclass

from fastta.core.options import integer, number
from fastta.methods.cache.slots import MAX_CAPACITY, CacheOptions


@dataclass(frozen=True, kw_only=True)
class TdaOptions(CacheOptions):
    capacity: int = integer(3, 1, MAX_CAPACITY)
    alpha: float = number(2.0, 0, 1000)
    beta: float = number(5.0, 0, 100)
    negative_capacity: int = integer(2, 1, MAX_CAPACITY)
    negative_alpha: float = number(0.117, 0, 1000)
