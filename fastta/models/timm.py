"""timm's models, which see only images."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import timm
import torch
from timm.data import create_transform, resolve_model_data_config

from fastta.models.identity import identity_of
from fastta.models.location import HUB, LOCAL, Location, explained
from fastta.models.pixels import FixedSizeTower, Normalizer, PlainView
from fastta.models.protocols import ModelTraits, Request, Towers, has_no_text
from fastta.models.resizing import Resizing
from fastta.models.vit.weights import Probe, VitWeights, norms, projections, read_block


def load(location: Location, request: Request) -> Towers:
    if request.text:
        raise has_no_text(location.name)
    name = location.model if location.model.startswith(LOCAL) else HUB + location.name
    with explained(location):
        network = timm.create_model(name, pretrained=True)
    return adopt(network, (), request)


def adopt(network: Any, helpers: Sequence[Any], request: Request) -> Towers:
    network.reset_classifier(0)
    settings = resolve_model_data_config(network)
    size, device, dtype = settings["input_size"][1:], request.device, request.dtype
    traits = request.traits or ModelTraits(
        [identity_of(network, sorted(settings.items()))], size, None
    )
    *steps, _to_floats, _normalize = create_transform(**settings).transforms
    resize_mode = "shortest" if settings["crop_mode"] == "center" else "squash"
    image = FixedSizeTower(
        PlainView(steps, resize_mode, Resizing.of_torchvision(steps)),
        Normalizer(settings["mean"], settings["std"], device, dtype),
        network.eval().requires_grad_(False).to(device, dtype),
        read_weights=partial(vit_weights_of, network, size),
    )
    return Towers(traits, image)


def vit_weights_of(network: Any, size: tuple[int, int]) -> VitWeights:
    last, pool = norms([network.norm]), network.attn_pool
    pooling: Any = "first" if network.global_pool == "token" else "mean"
    if pool is not None:
        pooling, last = Probe(pool.latent[0, 0], read_block(pool, network.norm)), []
    return VitWeights(
        patches=network.patch_embed.proj.weight,
        blank=network._pos_embed(network.patch_embed(torch.zeros(1, 3, *size)))[0],
        before=norms([network.norm_pre]),
        blocks=[read_block(block) for block in network.blocks],
        heads=network.blocks[0].attn.num_heads,
        pooling=pooling,
        before_pooling=last,
        after=[*norms([network.fc_norm]), *projections(network.head)],
    )
