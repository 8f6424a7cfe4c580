"""Many steps at once, for methods whose admissions do not depend on the cache's votes.

A scan over the labels and ranks of a block finds the interval of steps over which each entry is
live, be it an old slot or a feature of the block. Every step's scores then come from the same few
matrix products. The state changes only in the last kernel of each block.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.tensors import product, unit
from fastta.methods.cache.slots import Slots
from fastta.methods.cache.stateful import Reference

# A block of B features meets B more entries, so blocks are only as long as the products need.
BLOCK_LENGTH = {"cpu": 256, "cuda": 2048}
MAX_DOTS = 2**26


class Block:
    """The tensors of one block, under the names that the kernels read."""

    def __init__(
        self, method: Reference, arguments: dict[str, Any], features: Tensor, update: bool
    ) -> None:
        self.units = unit(features).float().contiguous()
        self.cosines = method.classes.cosines(self.units)
        self._arguments: dict[str, Any] = arguments | {
            "update": update,
            "block.features": self.units,
            "block.cosines": self.cosines,
            "block.dots": product(self.units, self.units),
        }
        self.add("block.ranks", (len(features), 2), torch.float64)
        self.add("slots.labels", (len(features),), torch.int32)

    def add(self, name: str, shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> Tensor:
        """A tensor for a kernel to fill."""
        self._arguments[name] = self.units.new_empty(shape, dtype=dtype)
        return self._arguments[name]

    def run(self, kernel: str, **more: Any) -> None:
        native.run(kernel, self.units.device, self._arguments | more)

    def scan(self, table: str, slots: Slots, policy: str, update_first: bool) -> None:
        rows, size = len(self.units), slots.positions.numel()
        self._arguments[f"{table}.dots"] = slots.dots(self.units)
        self.add(f"{table}.holders", (size,), torch.int32)
        self.add(f"{table}.live", (2, size + rows), torch.int32)
        self.add(f"{table}.targets", (rows,), torch.int32)
        self.add(f"{table}.verdicts", (rows,), torch.int32)
        self.run("Scan", table=table, policy=policy, update_first=update_first)


def blocks_of(
    method: Reference, arguments: dict[str, Any], features: Tensor, out: Tensor, update: bool
) -> Iterator[tuple[Block, Tensor]]:
    affordable = max(16, MAX_DOTS // method.slots.positions.numel())
    length = min(BLOCK_LENGTH[features.device.type], affordable)
    for start in range(0, len(features), length):
        rows = slice(start, start + length)
        yield Block(method, arguments, features[rows], update), out[rows]
