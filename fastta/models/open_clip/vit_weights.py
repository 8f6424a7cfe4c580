"""Reading open_clip's vision transformers, its own and timm's."""

from dataclasses import replace
from typing import Any

import torch

from fastta.models.vit.weights import Linear, VitWeights, norms, projections, read_block


def vit_weights_of(visual: Any, size: tuple[int, int]) -> VitWeights:
    if hasattr(visual, "trunk"):
        from fastta.models import timm

        trunk = timm.vit_weights_of(visual.trunk, size)
        return replace(trunk, after=[*trunk.after, *projections(visual.head)])
    positions = visual.positional_embedding
    last = norms([visual.ln_post])
    return VitWeights(
        patches=visual.conv1.weight,
        blank=torch.cat([positions[:1] + visual.class_embedding, positions[1:]]),
        before=norms([visual.ln_pre]),
        blocks=[read_block(block) for block in visual.transformer.resblocks],
        heads=next(m.num_heads for m in visual.modules() if hasattr(m, "num_heads")),
        pooling="first" if visual.pool_type == "tok" else "mean",
        before_pooling=[] if visual.final_ln_after_pool else last,
        after=[*(last if visual.final_ln_after_pool else []), Linear.of(visual.proj.T)],
    )
