"""The options of `rta`. docs/methods.md explains each."""

from dataclasses import dataclass

from fastta.core.options import choice, flag, integer, number
from fastta.methods.cache.slots import MAX_CAPACITY, CacheOptions


@dataclass(frozen=True, kw_only=True)
class RtaOptions(CacheOptions):
    capacity: int = integer(3, 1, MAX_CAPACITY)
    alpha: float = number(5.0, 0, 1000)
    beta: float = number(5.0, 0, 100)
    mix: float = number(0.7, 0, 1)
    evidence: str = choice("odds", "cosine", "logit")
    strength: float = number(10.0, 0.001, 1000)
    completion: str = choice("text", "none")
    graph_scale: float = number(40.0, 0, 40)
    anchor: bool = flag(True)
