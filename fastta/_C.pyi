from collections.abc import Callable
from enum import Enum
from typing import Any

from torch import Tensor

source_hash: str
has_cuda: bool

class Route(Enum):
    none = 0
    block = 1
    cluster = 2
    grid = 3

class Plan:
    @property
    def route(self) -> Route: ...
    @property
    def local_is_shared(self) -> bool: ...

def cuda_problem(device: int) -> str: ...
def force_cuda_plans(route: Route, shared_memory: bool) -> None: ...
def instruction_sets() -> list[str]: ...
def use_instruction_set(name: str) -> None: ...

class Kernel:
    def __init__(
        self, name: str, arguments: dict[str, Any], allocate: Callable[[int], Tensor]
    ) -> None: ...
    @property
    def workspace(self) -> Tensor: ...
    @property
    def plan(self) -> Plan: ...
    def run(self, threads: int) -> None: ...
    def step(
        self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool, threads: int
    ) -> None: ...
