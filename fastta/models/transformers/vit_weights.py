"""Reading the vision transformers of CLIP, SigLIP, DINOv2 and their like."""

from typing import Any

import torch
from torch import nn

from fastta.models.vit.weights import Probe, VitWeights, norms, projections, read_block


def vit_weights_of(network: Any, size: tuple[int, ...]) -> VitWeights:
    vision = getattr(network, "vision_model", network)
    (patches,) = (m for m in vision.embeddings.modules() if isinstance(m, nn.Conv2d))
    (layers,) = (m for m in vision.modules() if isinstance(m, nn.ModuleList))
    *before, last = (m for m in vision.children() if isinstance(m, nn.LayerNorm))
    head = getattr(vision, "head", None)
    projection = getattr(network, "visual_projection", nn.Identity())
    return VitWeights(
        patches=patches.weight,
        blank=vision.embeddings(torch.zeros(1, 3, *size))[0],
        before=norms(before),
        blocks=[read_block(layer) for layer in layers],
        heads=vision.config.num_attention_heads,
        pooling="first" if head is None else Probe(head.probe[0, 0], read_block(head, last)),
        after=[*norms([last] if head is None else []), *projections(projection)],
    )
