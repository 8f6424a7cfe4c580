"""RTA's evidential operations, on plain tensors. None waits for a CUDA device.

Results are fp32. A cosine that is NaN or infinite makes the results that depend on it NaN.
"""

from typing import Any

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.checks import MAX_CLASSES, check_floats
from fastta.core.options import check_choice, check_number
from fastta.core.tensors import wide_dtype
from fastta.methods.cache.slots import MAX_LOGIT_SCALE
from fastta.methods.rta import evidence as reference
from fastta.methods.rta.loss_kernel import loss_and_gradient

MAX_VIEWS = 4096


def opinions(
    cosines: Tensor, *, evidence: str = "odds", strength: float = 10.0, logit_scale: float = 100.0
) -> tuple[Tensor, Tensor]:
    """Belief (..., C) and uncertainty (...) from image-to-text cosines (..., C).

    `evidence` is "odds", "cosine" or "logit". The evidence itself is C × belief / uncertainty.
    """
    _check_shape("cosines", cosines, by_view=False)
    options = _evidence_options(evidence, strength, logit_scale)
    if _needs_reference(cosines):
        belief, uncertainty = reference.opinions(_wide(cosines), **options)
        return belief.float(), uncertainty.float()
    rows = _dense(cosines).view(-1, cosines.shape[-1])
    return _run_opinions("Opinions", rows, cosines.shape, options | {"cosines": rows})


def fuse_opinions(evidence: Tensor, *, fusion: str = "avg") -> tuple[Tensor, Tensor]:
    """Belief (..., C) and uncertainty (...) from the non-negative evidence of views (..., V, C).

    `fusion` is "avg" for the mean of the evidence, or "dst" for Dempster's rule.
    """
    _check_shape("evidence", evidence, by_view=True)
    check_choice("fusion", fusion, reference.FUSIONS)
    if _needs_reference(evidence):
        belief, uncertainty = reference.fuse_opinions(_wide(evidence), fusion=fusion)
        return belief.float(), uncertainty.float()
    *images, views, classes = evidence.shape
    rows = _dense(evidence).view(-1, views, classes)
    arguments = {"evidence": rows, "fusion": fusion}
    return _run_opinions("FuseOpinions", rows, (*images, classes), arguments)


def ree_loss(
    cosines: Tensor,
    *,
    fusion: str = "avg",
    keep: float = 0.1,
    evidence: str = "odds",
    strength: float = 10.0,
    logit_scale: float = 100.0,
) -> Tensor:
    """RTA's loss: a scalar for the cosines (V, C) of an image's views, and (B,) for (B, V, C).

    The share `keep` of the views with the lowest uncertainty is fused, and the loss is the expected
    entropy of the resulting Dirichlet. The gradient of confident views vanishes in fp16 unless the
    loss is scaled.
    """
    _check_shape("cosines", cosines, by_view=True)
    options = _evidence_options(evidence, strength, logit_scale)
    options["fusion"] = check_choice("fusion", fusion, reference.FUSIONS)
    options["keep"] = check_number("keep", keep, 0, 1)
    if torch.compiler.is_compiling():
        from fastta.methods.rta import compiled  # on demand, because it imports the compiler

        if compiled.has_kernels(cosines.device):
            return compiled.ree_loss(_dense(cosines), **options)[0]
    elif native.choose_backend("auto", cosines.device) == "native":
        return _ReeLoss.apply(_dense(cosines), options)
    return _reference_loss(cosines, options)


def _reference_loss(cosines: Tensor, options: dict[str, Any]) -> Tensor:
    return reference.ree_loss(_wide(cosines), **options).float()


class _ReeLoss(torch.autograd.Function):
    """The kernel gives the gradient with the loss, so the backward pass only scales it."""

    @staticmethod
    def forward(context: Any, cosines: Tensor, options: dict[str, Any]) -> Tensor:
        loss, gradient = loss_and_gradient(cosines, options)
        context.save_for_backward(cosines, gradient)
        context.options = options
        return loss

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor, None]:
        cosines, gradient = context.saved_tensors
        if torch.is_grad_enabled():  # higher derivatives are wanted, which the kernel lacks
            loss = _reference_loss(cosines, context.options)
            return torch.autograd.grad(loss, cosines, outer, create_graph=True)[0], None
        return gradient * (outer[..., None, None] if outer.ndim else outer), None


def _run_opinions(
    kernel: str, rows: Tensor, shape: tuple[int, ...], arguments: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    belief, uncertainty = rows.new_empty(shape), rows.new_empty(shape[:-1])
    results = {"belief": belief.view(-1, shape[-1]), "uncertainty": uncertainty.view(-1)}
    native.run(kernel, rows.device, arguments | results)
    return belief, uncertainty


def _needs_reference(values: Tensor) -> bool:
    """The kernels for opinions have no backward pass, and torch.compile fuses the reference."""
    return (
        torch.compiler.is_compiling()
        or (values.requires_grad and torch.is_grad_enabled())
        or native.choose_backend("auto", values.device) == "torch"
    )


def _evidence_options(evidence: str, strength: float, logit_scale: float) -> dict[str, Any]:
    return {
        "evidence": check_choice("evidence", evidence, reference.EVIDENCE_KINDS),
        "strength": check_number("strength", strength, 0.001, 1000),
        "logit_scale": check_number("logit_scale", logit_scale, 0.001, MAX_LOGIT_SCALE),
    }


def _check_shape(name: str, values: Tensor, *, by_view: bool) -> None:
    if not torch.compiler.is_compiling():  # which cannot trace this check
        check_floats(name, values)
    shape = values.shape
    if len(shape) < 1 + by_view:
        expected = "(..., views, classes)" if by_view else "(..., classes)"
        raise ValueError(f"{name} must have shape {expected}, not {tuple(shape)}")
    if not 2 <= shape[-1] <= MAX_CLASSES:
        raise ValueError(f"{name} must hold 2 to {MAX_CLASSES:,} classes, not {shape[-1]:,}")
    if by_view and not 1 <= shape[-2] <= MAX_VIEWS:
        raise ValueError(f"{name} must hold 1 to {MAX_VIEWS:,} views, not {shape[-2]:,}")


def _dense(values: Tensor) -> Tensor:
    return values.float().resolve_neg().contiguous()


def _wide(values: Tensor) -> Tensor:
    return values.to(wide_dtype(values.device))
