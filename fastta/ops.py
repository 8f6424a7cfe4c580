"""fastta's kernels on tensors that the caller owns, for building other methods.

Each runs natively where it can, and as `fastta.reference` elsewhere.
"""

from fastta.methods.cache.stage_kernels import cache_replace, cache_scores, noise_stability
from fastta.methods.rta.evidence_kernels import fuse_opinions, opinions, ree_loss

__all__ = [
    "cache_replace",
    "cache_scores",
    "fuse_opinions",
    "noise_stability",
    "opinions",
    "ree_loss",
]
