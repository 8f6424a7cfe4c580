"""Whether a method's figures on a stream owe something to images that had not come yet."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from fastta.core.tensors import unit
from fastta.evaluation.runner import Inputs
from fastta.methods.adapter import Adapter
from fastta.methods.factory import MethodSpec
from fastta.methods.look_ahead import LookAhead, find_look_ahead
from fastta.methods.registry import PRESETS

CHECKED_IMAGES = 256  # from the start of the stream; the check runs them up to six times


def look_ahead_of(spec: MethodSpec, fresh: Callable[[], Adapter], inputs: Inputs) -> LookAhead:
    """A user's method is checked on their own features. The test suite checks the built-in ones."""
    if spec.sees_whole_set:
        return "declared"
    if spec.name in PRESETS:
        return "none"
    try:
        finding = _check(fresh, inputs)
    except Exception as error:  # the figures are measured by now, and must not be lost
        warnings.warn(f"{spec.name} failed in the check for looking ahead: {error!r}", stacklevel=2)
        return "unknown"
    if finding == "found":
        warnings.warn(
            f"{spec.name} looks ahead: its logits for an image change when later images do. "
            "If it is meant to, give its class sees_whole_set = True",
            stacklevel=2,
        )
    elif finding == "unknown":
        warnings.warn(
            f"{spec.name} gives other logits when run again, so it can't be checked for looking "
            "ahead: seed its random numbers, and keep its state in the object",
            stacklevel=2,
        )
    return finding


def _check(fresh: Callable[[], Adapter], inputs: Inputs) -> LookAhead:
    features, aux, _ = inputs.on_device(slice(CHECKED_IMAGES))
    width, device = features.shape[1], features.device

    def run(rows: Tensor) -> Tensor:
        own_aux = None if aux is None else unit(rows[:, width:])
        # Each run draws the same numbers from torch, and leaves the user's own draws as they were.
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            return fresh().step(unit(rows[:, :width]), aux=own_aux).logits.float()

    return find_look_ahead(run, features if aux is None else torch.cat([features, aux], 1))
