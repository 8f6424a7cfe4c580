"""Images and prompts to features. The only importer of open_clip, and lazily: it takes seconds."""

from fastta.clip.encoder import DEFAULT_TEMPLATES, Encoder, load_encoder
from fastta.clip.models import imagenet_classes, imagenet_templates

__all__ = [
    "DEFAULT_TEMPLATES",
    "Encoder",
    "imagenet_classes",
    "imagenet_templates",
    "load_encoder",
]
