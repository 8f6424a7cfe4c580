"""fastta's mathematics in plain PyTorch: the tests' oracle, and the back end without kernels.

The names in `__all__` are public, and mirror `fastta.ops` in the precision of the tensors given.
The modules are there to be read beside docs/methods.md, and may change.
"""

from fastta.reference.evidence import fuse_opinions, opinions, ree_loss
from fastta.reference.stages import cache_replace, cache_scores, noise_stability

__all__ = [
    "cache_replace",
    "cache_scores",
    "fuse_opinions",
    "noise_stability",
    "opinions",
    "ree_loss",
]
