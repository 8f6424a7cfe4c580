"""RTA's evidential operations, on plain tensors."""

from torch import Tensor

from fastta.options import check_choice, check_number
from fastta.reference import evidence as reference
from fastta.reference.features import wide_dtype


def opinions(
    cosines: Tensor, *, evidence: str = "odds", strength: float = 10.0, logit_scale: float = 100.0
) -> tuple[Tensor, Tensor]:
    """Belief (..., C) and uncertainty (...) from image-to-text cosines (..., C)."""
    check_choice("evidence", evidence, reference.EVIDENCE_KINDS)
    belief, uncertainty = reference.opinions(
        _wide(cosines), evidence=evidence, strength=strength, logit_scale=logit_scale
    )
    return belief.float(), uncertainty.float()


def fuse_opinions(evidence: Tensor, *, fusion: str = "avg") -> tuple[Tensor, Tensor]:
    """Belief (..., C) and uncertainty (...) of the views' evidence (..., V, C), fused."""
    check_choice("fusion", fusion, reference.FUSIONS)
    belief, uncertainty = reference.fuse_opinions(_wide(evidence), fusion=fusion)
    return belief.float(), uncertainty.float()


def ree_loss(
    cosines: Tensor,
    *,
    fusion: str = "avg",
    keep: float = 0.1,
    evidence: str = "odds",
    strength: float = 10.0,
    logit_scale: float = 100.0,
) -> Tensor:
    """RTA's loss: a scalar for cosines (V, C), and one loss an image, (B,), for (B, V, C)."""
    check_choice("fusion", fusion, reference.FUSIONS)
    check_choice("evidence", evidence, reference.EVIDENCE_KINDS)
    return reference.ree_loss(
        _wide(cosines),
        fusion=fusion,
        keep=check_number("keep", keep, 0, 1),
        evidence=evidence,
        strength=strength,
        logit_scale=logit_scale,
    ).float()


def _wide(values: Tensor) -> Tensor:
    return values.to(wide_dtype(values.device))
