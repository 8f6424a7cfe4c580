"""Models in transformers' format: CLIP, SigLIP and SigLIP 2, and those that see only images."""

from fastta.models.transformers.models import adopt, load

__all__ = ["adopt", "load"]
