"""The call of the loss kernel, for eager and compiled code alike."""

from typing import Any

import torch
from torch import Tensor

from fastta.core import native
from fastta.methods.rta.evidence import kept_count


def loss_and_gradient(cosines: Tensor, options: dict[str, Any]) -> tuple[Tensor, Tensor]:
    """Run the kernel on contiguous fp32 cosines, with checked options."""
    *images, views, classes = cosines.shape
    loss, gradient = cosines.new_empty(images), torch.empty_like(cosines)
    tensors = {"cosines": cosines, "loss": loss, "gradient": gradient}
    if len(images) > 1:
        tensors = {name: tensor.flatten(0, len(images) - 1) for name, tensor in tensors.items()}
    sizes = {"views": views, "classes": classes, "images": loss.numel()}
    sizes["kept"] = kept_count(views, options["keep"])
    native.run("ReeLoss", cosines.device, options | sizes | tensors)
    return loss, gradient
