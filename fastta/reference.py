"""fastta's operations in plain PyTorch.

These mirror `fastta.ops`, in the precision of the tensors given.
"""

from fastta.methods.cache.stages import cache_replace, cache_scores, noise_stability
from fastta.methods.rta.evidence import fuse_opinions, opinions, ree_loss

__all__ = [
    "cache_replace",
    "cache_scores",
    "fuse_opinions",
    "noise_stability",
    "opinions",
    "ree_loss",
]
