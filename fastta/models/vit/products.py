"""Linear layers whose weights are laid out once, for oneDNN, MKL or FBGEMM in torch."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from fastta.core import processor
from fastta.models.vit.weights import ACTIVATIONS, Linear

ROWS = 512  # tokens in one product: enough to pay for reading the weights, and few enough for L2
# oneDNN's name for each activation, its arguments and its algorithm.
_FUSED: dict[str | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    "gelu": ("gelu", [], "none"),
    "gelu-tanh": ("gelu", [], "tanh"),
    "silu": ("swish", [], ""),
}
# Without VNNI, pairs of products are summed in 16 bits, which weights of 8 bits would overflow.
_LARGEST_WEIGHT = 63
_TINY = 1e-12


class Product(ABC):
    @abstractmethod
    def __call__(self, x: Tensor) -> Tensor:
        """(rows, inputs) to (rows, outputs). It may overwrite `x`."""

    def add_to(self, total: Tensor, x: Tensor) -> None:
        """`total += self(x)`, in fp32."""
        total.add_(self(x))


def pack(products: str, linear: Linear, activation: str | None = None) -> Product:
    """`products` is "fp32", "fp16-weights", "bf16" or "int8"."""
    if products == "int8":
        return _Int8(linear, activation)
    if activation == "gelu-tanh" and not processor.has_avx512():
        return _ThenTanhGelu(pack(products, linear))
    if products == "fp16-weights":
        return _Fbgemm(linear, activation)
    if products == "fp32" and processor.suits_mkl():
        return _Mkl(linear, activation)
    return _OneDnn(linear, activation, torch.bfloat16 if products == "bf16" else torch.float32)


class _OneDnn(Product):
    def __init__(self, linear: Linear, activation: str | None, dtype: torch.dtype) -> None:
        weight = linear.weight.to(dtype).contiguous()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, ROWS)
        self._bias, self._fused = linear.bias.to(dtype, copy=True), _FUSED[activation]

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._bias.dtype)
        return torch.ops.mkldnn._linear_pointwise(x, self._weight, self._bias, *self._fused)


class _Mkl(Product):
    """A tenth faster than oneDNN's product on Intel's processors."""

    def __init__(self, linear: Linear, activation: str | None) -> None:
        self._weight = torch.ops.mkl._mkl_reorder_linear_weight(linear.weight.contiguous(), ROWS)
        self._bias, self._activation = linear.bias.clone(), activation
        self._ones = torch.ones(len(self._bias), 1, 1, 1)
        # The call takes the plain weights too, but reads only their shape.
        self._shape = self._bias.new_zeros(()).expand(linear.weight.shape)

    def __call__(self, x: Tensor) -> Tensor:
        result = torch.ops.mkl._mkl_linear(x, self._weight, self._shape, None, len(x))
        if self._activation is None:
            return result.add_(self._bias)  # which takes half the time of passing it above
        # oneDNN's activations take a third of the time of torch's, but come only with a layer:
        # here a convolution that multiplies each channel by 1, and adds the bias.
        image = result.view(1, 1, *result.shape).permute(0, 3, 1, 2)
        layer = (self._ones, self._bias, [0, 0], [1, 1], [1, 1], len(self._bias))
        image = torch.ops.mkldnn._convolution_pointwise(image, *layer, *_FUSED[self._activation])
        return image[0, :, 0].T


class _Fbgemm(Product):
    """Only the weights are rounded, to fp16. The arithmetic is fp32's."""

    def __init__(self, linear: Linear, activation: str | None) -> None:
        weight, bias = linear.weight.contiguous(), linear.bias.clone()
        self._layer = torch.ops.quantized.linear_prepack_fp16(weight, bias)
        self._activation = ACTIVATIONS[activation] if activation else None

    def __call__(self, x: Tensor) -> Tensor:
        result = torch.ops.quantized.linear_dynamic_fp16(x, self._layer)
        return self._activation(result) if self._activation else result


class _ThenTanhGelu(Product):
    """Written as a sigmoid, since on AVX2 oneDNN's tanh costs a quarter as much as the product."""

    _SLOPE = math.sqrt(8 / math.pi)

    def __init__(self, product: Product) -> None:
        self._product = product

    def __call__(self, x: Tensor) -> Tensor:
        y = self._product(x)
        slopes = torch.addcmul(y.new_tensor(self._SLOPE), y, y, value=0.044715 * self._SLOPE)
        return y.mul_(slopes.mul_(y).sigmoid_())


class _Int8(Product):
    """Each row is rounded on a scale of its own.

    A few tokens are far larger than the rest, and no image may change another's features.
    """

    def __init__(self, linear: Linear, activation: str | None) -> None:
        self._scales = linear.weight.abs().amax(1).clamp(min=_TINY) / _LARGEST_WEIGHT
        levels = (linear.weight / self._scales[:, None]).round_().contiguous()
        shape = [ROWS, levels.shape[1]]
        self._weight = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), shape)
        self._zeros = torch.zeros(len(levels), dtype=torch.int64)
        self._constants = torch.stack([levels.sum(1) * self._scales, linear.bias])
        # The two GELUs differ by less than the rounding, and torch's exact one is the faster.
        self._activation = ACTIVATIONS[activation.removesuffix("-tanh")] if activation else None

    def __call__(self, x: Tensor) -> Tensor:
        result, steps, lows = self._product(x)
        result.mul_(steps).addmm_(lows, self._constants)
        return self._activation(result) if self._activation else result

    def add_to(self, total: Tensor, x: Tensor) -> None:
        result, steps, lows = self._product(x)
        total.addcmul_(result, steps).addmm_(lows, self._constants)

    def _product(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """With x = low + step × level: the levels' product, the steps, and rows of low and 1."""
        lows = x.amin(1, keepdim=True)
        steps = x.sub_(lows).amax(1, keepdim=True).clamp_(min=_TINY).div_(255)
        # torch converts floats to bytes at half the speed of this detour.
        levels = x.mul_(1 / steps).round_().to(torch.int16).to(torch.uint8)
        weights = (self._weight, self._scales, self._zeros, None)
        result = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, 1.0, 0, torch.float32, *_FUSED[None]
        )
        return result, steps, torch.cat([lows, torch.ones_like(lows)], 1)
