"""Many steps of TDA at once, on the kernels of csrc/kernels/tda_block.h."""

from typing import Any

import torch
from torch import Tensor

from fastta.methods.cache.blocks import blocks_of
from fastta.methods.tda.mathematics import MASK_WIDTH, Tda


def step_block(
    method: Tda, arguments: dict[str, Any], features: Tensor, out: Tensor, update: bool
) -> None:
    for block, logits in blocks_of(method, arguments, features, out, update):
        rows = len(logits)
        block.add("negatives.labels", (rows,), torch.int32)
        block.add("block.masks", (rows, MASK_WIDTH), torch.int32)
        block.run("TdaAssessRows")
        block.scan("slots", method.slots, "entropy", update_first=True)
        block.scan("negatives", method.negatives, "entropy", update_first=True)
        block.run("TdaScoreRows", out=logits)
        if update:
            block.run("TdaCommit")
