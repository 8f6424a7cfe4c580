"""timm's models, which see only images."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from timm.data import create_transform, resolve_model_data_config

from fastta.encoders.identity import identity_of
from fastta.encoders.location import HUB, LOCAL, Location, explained
from fastta.encoders.pixels import FixedSizeTower, Normalizer, PlainView
from fastta.encoders.protocols import Facts, Towers, has_no_text


def load(location: Location, device: torch.device, dtype: torch.dtype, needs_text: bool) -> Towers:
    if needs_text:
        raise has_no_text(location.name)
    name = location.model if location.model.startswith(LOCAL) else HUB + location.name
    with explained(location):
        network = timm.create_model(name, pretrained=True)
    return adopt(network, (), device, dtype)


def adopt(network: Any, helpers: Sequence[Any], device: torch.device, dtype: torch.dtype) -> Towers:
    network.reset_classifier(0)
    settings = resolve_model_data_config(network)
    identity = identity_of(network, sorted(settings.items()))
    *steps, _to_floats, _normalize = create_transform(**settings).transforms
    image = FixedSizeTower(
        PlainView(steps, "shortest" if settings["crop_mode"] == "center" else "squash"),
        Normalizer(settings["mean"], settings["std"], device, dtype),
        network.eval().requires_grad_(False).to(device, dtype),
    )
    return Towers(Facts([identity], settings["input_size"][1:], None), image)
