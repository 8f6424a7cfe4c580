"""How many images a second the CPU would give if a model were nothing but its products."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from fastta.core import processor
from fastta.models.vit.cores import in_parts
from fastta.models.vit.products import ROWS, pack
from fastta.models.vit.weights import Linear

WIDTH, REPEATS = 768, 8


class Floor:
    """The library's count of operations, at the rate of the fastest product on every core."""

    def __init__(self, tower: nn.Module, size: tuple[int, int], products: str) -> None:
        with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as count:
            tower(torch.zeros(1, 3, *size))
        self.operations = count.get_total_flops()
        linear = Linear.of(torch.randn(4 * WIDTH, WIDTH))
        self._products: list[Callable[[Tensor], Tensor]] = [linear]
        if processor.has_onednn():
            self._products.append(pack(products, linear))
        self._rows = torch.randn(ROWS, WIDTH)

    def images_a_second(self) -> float:
        return max(map(self._operations_a_second, self._products)) / self.operations

    def _operations_a_second(self, product: Callable[[Tensor], Tensor]) -> float:
        def rate(_: slice) -> Tensor:
            started = time.perf_counter()
            for _ in range(REPEATS):
                outputs = product(self._rows).numel()
            return torch.tensor([2 * WIDTH * outputs * REPEATS / (time.perf_counter() - started)])

        return float(in_parts(rate, torch.get_num_threads(), 1).sum())
