"""One image's tuning step, as functions of tensors alone, so that a CUDA graph can replay them."""

import math
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fastta.core.options import Options, check_flag, choice, flag, number
from fastta.core.tensors import EqualClasses, product, unit
from fastta.methods.cache.slots import MAX_LOGIT_SCALE
from fastta.methods.rta.evidence import EVIDENCE_KINDS, FUSIONS, lowest_views
from fastta.methods.rta.evidence_kernels import opinions, ree_loss
from fastta.methods.tuning.entropy import marginal_entropy, mean_view, view_entropies
from fastta.methods.tuning.mean_shift import find_mode
from fastta.methods.tuning.near_views import anchored_mean, nearest_views
from fastta.models.protocols import Prompted

# AdamW's settings, which are torch's defaults.
_MEAN_DECAY, _SQUARE_DECAY = 0.9, 0.999
_WEIGHT_DECAY = 0.01
_EPSILON = 1e-8


def _check_prompt(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be text, not {value!r}")
    if not value.strip() or "{}" in value:
        raise ValueError(
            f"{name} must be the words before the class name, as in 'a photo of a', not {value!r}"
        )
    return value


def _check_path(name: str, value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be the path of a CoOp checkpoint, not {value!r}")
    return os.fspath(value)


def _check_pool(name: str, value: Any) -> bool | str:
    if not isinstance(value, str):
        return check_flag(name, value)
    if value not in ("near", "mode"):
        raise ValueError(f"{name} must be True, False, 'near' or 'mode', not {value!r}")
    return value


@dataclass(frozen=True, kw_only=True)
class TuningOptions(Options):
    """The registry's presets make RTA, TPT, C-TPT and MTA of these.

    `pool` says what is classified: the plain view (False), the mean of the surest views (True), or
    MTA's densest place ("mode"). With "near", the views that are kept, for the loss as for the
    mean, are not the surest but the nearest to the plain view.
    """

    loss: str = choice("ree", "entropy")
    prompt: str = field(default="a photo of a", metadata={"check": _check_prompt})
    context: str | None = field(default=None, metadata={"check": _check_path})
    lr: float = number(5e-3, 0, 1)
    episodic: bool = flag(True)
    keep: float = number(0.1, 0, 1)
    pool: bool | str = field(default=True, metadata={"check": _check_pool})
    dispersion: float = number(0.0, 0, 10_000)  # C-TPT's λ
    fusion: str = choice(*FUSIONS)
    evidence: str = choice(*EVIDENCE_KINDS)
    strength: float = number(10.0, 0.001, 1000)
    logit_scale: float | None = number(None, 0.001, MAX_LOGIT_SCALE)  # None: the model's


class AdamState(NamedTuple):
    """A context under tuning, with AdamW's state."""

    context: Tensor
    gradient_mean: Tensor
    gradient_square: Tensor
    steps: Tensor

    @classmethod
    def start(cls, context: Tensor) -> "AdamState":
        steps = torch.zeros((), dtype=torch.int64, device=context.device)
        return cls(context, torch.zeros_like(context), torch.zeros_like(context), steps)

    def advanced(self, gradient: Tensor, lr: float) -> "AdamState":
        steps = self.steps + 1
        mean = self.gradient_mean.lerp(gradient, 1 - _MEAN_DECAY)
        square = self.gradient_square.lerp(gradient.square(), 1 - _SQUARE_DECAY)
        size = _corrected(square, _SQUARE_DECAY, steps).sqrt()
        context = _descend(self.context, _corrected(mean, _MEAN_DECAY, steps), size, lr)
        return AdamState(context, mean, square, steps)


def _corrected(moment: Tensor, decay: float, steps: Tensor) -> Tensor:
    """moment / (1 − decay^steps), which would cancel in fp32 as written."""
    return moment / -torch.expm1(steps * math.log(decay))


def _descend(context: Tensor, mean: Tensor, size: Tensor, lr: float) -> Tensor:
    return context * (1 - lr * _WEIGHT_DECAY) - lr * mean / (size + _EPSILON)


def _dispersion(text: Tensor) -> Tensor:
    """The classes' mean distance from their centre, which C-TPT (Yoon et al., ICLR 2024) raises."""
    return torch.linalg.vector_norm(text - text.mean(0), dim=1).mean()


class _Forward(NamedTuple):
    """A pass through the text tower that autograd has recorded."""

    context: Tensor
    features: Tensor


class TuningStep:
    """The step for one class list and one starting context."""

    def __init__(
        self, prompts: Prompted, start: Tensor, options: TuningOptions, logit_scale: float
    ) -> None:
        self._prompts = prompts
        self._start = start
        self._options = options
        self._logit_scale = logit_scale
        self._evidence: dict[str, Any] = {
            "evidence": options.evidence,
            "strength": options.strength,
            "logit_scale": logit_scale,
        }
        # Near views are chosen before the loss, which then takes all that it is given.
        self._loss_keep = 1.0 if options.pool == "near" else options.keep
        self._kept_forward: _Forward | None = None
        self.text = unit(prompts(start))
        self._equal_classes = EqualClasses.find(self.text)

    def untuned(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """The features and cosines for views (..., V, d), without any tuning."""
        views = self._candidates(views)
        features = self._read_out(views, product(views, self.text))
        return features, self._equal_classes.tie(product(features, self.text))

    def episode(self, views: Tensor) -> tuple[Tensor, ...]:
        """The feature and tuned cosines for views (V, d), after a step from the start."""
        if self._kept_forward is None:  # every episode begins with the same pass
            self._kept_forward = self._forward(self._start)
        gradient, feature = self._gradient(self._kept_forward, views)
        # In AdamW's first step the corrected moments are the gradient and its square.
        context = _descend(self._start, gradient, gradient.abs(), self._options.lr)
        context = torch.where(gradient.isfinite().all(), context, self._start)
        return feature, self._cosines(feature, context)

    def continuation(self, views: Tensor, *adam: Tensor) -> tuple[Tensor, ...]:
        """The same after a step from `adam`, followed by its new state."""
        before = AdamState(*adam)
        gradient, feature = self._gradient(self._forward(before.context), views)
        # One image without a finite gradient must not spoil the context for all that follow.
        finite = gradient.isfinite().all()
        pairs = zip(before.advanced(gradient, self._options.lr), before, strict=True)
        after = AdamState(*(torch.where(finite, new, old) for new, old in pairs))
        return feature, self._cosines(feature, after.context), *after

    @torch.enable_grad()
    def _forward(self, context: Tensor) -> _Forward:
        leaf = context.detach().requires_grad_()
        return _Forward(leaf, self._prompts(leaf))

    @torch.enable_grad()
    def _gradient(self, forward: _Forward, views: Tensor) -> tuple[Tensor, Tensor]:
        """The loss's gradient for the context, and the image's feature."""
        views = self._candidates(views)
        text = forward.features.detach().float().requires_grad_()
        unit_text = F.normalize(text)
        cosines = product(views, unit_text)
        loss = self._loss(cosines)
        if self._options.dispersion:
            loss = loss - self._options.dispersion * _dispersion(unit_text)
        (by_text,) = torch.autograd.grad(loss, text)
        # Confident views give gradients that vanish in fp16, so they cross the tower rescaled.
        scale = by_text.abs().amax().clamp(min=1e-30)
        (by_context,) = torch.autograd.grad(
            forward.features,
            forward.context,
            (by_text / scale).to(forward.features.dtype),
            retain_graph=forward is self._kept_forward,
        )
        return by_context * scale, self._read_out(views, cosines.detach())

    def _candidates(self, views: Tensor) -> Tensor:
        return nearest_views(views, self._options.keep) if self._options.pool == "near" else views

    def _loss(self, cosines: Tensor) -> Tensor:
        options = self._options
        if options.loss == "entropy":
            return marginal_entropy(cosines, self._loss_keep, self._logit_scale)
        return ree_loss(cosines, fusion=options.fusion, keep=self._loss_keep, **self._evidence)

    def _read_out(self, views: Tensor, cosines: Tensor) -> Tensor:
        """The feature that is classified."""
        if not self._options.pool:
            return views[..., 0, :]
        if self._options.pool == "near":
            return anchored_mean(views)
        if self._options.pool == "mode":
            return find_mode(views, self._logit_scale * cosines)
        if self._options.loss == "entropy":
            doubt = view_entropies(cosines, self._logit_scale)
        else:
            _, doubt = opinions(cosines, **self._evidence)
        return mean_view(views, lowest_views(doubt, self._options.keep))

    def _cosines(self, feature: Tensor, context: Tensor) -> Tensor:
        return self._equal_classes.tie(product(feature, unit(self._prompts(context))))
