"""The passes of `fastta.methods.joint.mathematics` over its N × C tables, on the kernels."""

import torch
from torch import Tensor

from fastta.core import native
from fastta.core.tensors import product
from fastta.methods.joint.graph import Links
from fastta.methods.joint.mathematics import Evidence, TorchBackend

CHUNK_ROWS = 32


class KernelBackend(TorchBackend):
    """Each pass reads its table once, and makes no other of that size than its result."""

    def sizes(
        self, logits: Tensor, bias: Tensor, scale: float, kept: Tensor
    ) -> tuple[Tensor, Tensor]:
        return _believe(logits, bias, scale, kept, None)

    def beliefs(self, logits: Tensor, bias: Tensor, scale: float, kept: Tensor) -> Tensor:
        beliefs = torch.empty_like(logits)
        _believe(logits, bias, scale, kept, beliefs)
        return beliefs

    def logits(
        self, text_logits: Tensor, embedding: Tensor, links: Links, evidence: Evidence
    ) -> Tensor:
        logits = product(embedding, evidence.sums)
        arguments = {"logits": logits, "text_logits": text_logits}
        native.run("JointEvidence", logits.device, arguments | vars(evidence) | vars(links))
        return logits


def _believe(
    logits: Tensor, bias: Tensor, scale: float, kept: Tensor, beliefs: Tensor | None
) -> tuple[Tensor, Tensor]:
    sizes, squares = logits.new_empty(2, len(logits) // CHUNK_ROWS + 1, len(bias))
    given = {"logits": logits, "bias": bias, "scale": scale, "kept": kept.view(torch.uint8)}
    results = {"sizes": sizes, "squares": squares, "beliefs": beliefs}
    native.run("JointBeliefs", logits.device, given | results)
    return sizes.sum(0), squares.sum(0)
