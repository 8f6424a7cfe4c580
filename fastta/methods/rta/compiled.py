"""The loss kernel as a registered operator, which is how torch.compile can hold it in a graph.

Eager calls do not come this way: the dispatcher would cost them more than the kernel does.
"""

from typing import Any

import torch
from torch import Tensor

from fastta.core import native
from fastta.methods.rta.loss_kernel import loss_and_gradient


@torch.compiler.assume_constant_result
def has_kernels(device: torch.device) -> bool:
    return native.choose_backend("auto", device) == "native"


@torch.library.custom_op("fastta::ree_loss", mutates_args=())
def ree_loss(
    cosines: Tensor, fusion: str, keep: float, evidence: str, strength: float, logit_scale: float
) -> tuple[Tensor, Tensor]:
    options = {"evidence": evidence, "strength": strength, "logit_scale": logit_scale}
    return loss_and_gradient(cosines.contiguous(), options | {"fusion": fusion, "keep": keep})


@ree_loss.register_fake
def _empty_results(cosines: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    return cosines.new_empty(cosines.shape[:-2]), cosines.new_empty(cosines.shape)


def _keep_gradient(ctx: Any, inputs: Any, output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(output[1])


def _scale_gradient(ctx: Any, outer: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    return outer[..., None, None] * ctx.saved_tensors[0], None, None, None, None, None


ree_loss.register_autograd(_scale_gradient, setup_context=_keep_gradient)
