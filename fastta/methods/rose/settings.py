"""The options of `rose`. docs/methods.md explains each."""

from dataclasses import dataclass

from fastta.core.options import choice, flag, integer, number
from fastta.methods.cache.slots import MAX_CAPACITY, CacheOptions

MAX_NOISE = 256


@dataclass(frozen=True, kw_only=True)
class RoseOptions(CacheOptions):
    capacity: int = integer(5, 1, MAX_CAPACITY)
    alpha: float = number(1.5, 0, 1000)
    beta: float = number(5.0, 0, 100)
    n_noise: int = integer(10, 0, MAX_NOISE)
    sigma: float = number(0.01, 0, 10)
    eta: float = number(0.01, 0, 1000)
    completion: str = choice("text", "graph", "none")
    graph_scale: float = number(40.0, 0, 40)
    update_first: bool = flag(False)
    eviction: str = choice("dual", "entropy", "similarity", "random", "fifo", "lru")
    refinement: str = choice("pseudo", "gradient")
    seed: int = integer(0, 0, 2**63 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta * self.eta > 10:
            raise ValueError(f"beta × eta must be at most 10, not {self.beta * self.eta:g}")

    @property
    def noisy_copies(self) -> int:
        return self.n_noise if self.sigma > 0 else 0

    @property
    def policy(self) -> str:
        """The eviction in force: without noise there is no stability to test."""
        return "entropy" if self.eviction == "dual" and not self.noisy_copies else self.eviction
