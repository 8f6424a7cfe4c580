"""Images and prompts to features. The only importer of open_clip, and lazily: it takes seconds."""

from fastta.encoders.encoder import DEFAULT_TEMPLATES, Encoder, load_encoder
from fastta.encoders.entropy import pool_views
from fastta.encoders.open_clip.models import imagenet_classes, imagenet_templates
from fastta.encoders.tuning.step import TuningOptions
from fastta.encoders.tuning.tuner import PromptTuner
from fastta.encoders.views import MOST_VIEWS, PreparedImage, Views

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
