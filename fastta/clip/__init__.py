"""Images and prompts to features. The only importer of open_clip, and lazily: it takes seconds."""

from fastta.clip.encoder import DEFAULT_TEMPLATES, Encoder, load_encoder
from fastta.clip.entropy import pool_views
from fastta.clip.models import imagenet_classes, imagenet_templates
from fastta.clip.step import TuningOptions
from fastta.clip.tuning import PromptTuner
from fastta.clip.views import MOST_VIEWS, PreparedImage, Views

__all__ = [
    "DEFAULT_TEMPLATES",
    "MOST_VIEWS",
    "Encoder",
    "PreparedImage",
    "PromptTuner",
    "TuningOptions",
    "Views",
    "imagenet_classes",
    "imagenet_templates",
    "load_encoder",
    "pool_views",
]
