"""Bringing the state of a GaussianCache that an earlier release saved to today's format."""

from collections.abc import Mapping

import torch
from torch import Tensor

from fastta.methods.gaussian.layout import RECENT
from fastta.state.layout import Layout, allocate

ADDED_IN_VERSION_2 = ("added", "head.bias", "head.follow", "head.same_scene", "trend.")
DROPPED_IN_VERSION_2 = "head.trust"  # the step never read it, and each refit computed it anew
ADDED_IN_VERSION_3 = ("head.novelty", "head.in_play", "sums.reach", f"{RECENT}.reach")


def current_state(state: Mapping[str, Tensor], layout: Layout) -> Mapping[str, Tensor]:
    """An earlier format keeps its sums, and its head gives the logits until a refit."""
    if ADDED_IN_VERSION_3[0] in state:
        return state
    new = ADDED_IN_VERSION_3 + (ADDED_IN_VERSION_2 if DROPPED_IN_VERSION_2 in state else ())
    missing = {name: field for name, field in layout.items() if name.startswith(new)}
    added = allocate(missing, torch.device("cpu"))
    for name, reach in added.items():
        if name.endswith(".reach"):  # it is not known, so leave all classes in play
            reach += float(state.get(name.replace("reach", "seen"), reach).sum()) / len(reach)
    return added | {name: t for name, t in state.items() if name != DROPPED_IN_VERSION_2}
