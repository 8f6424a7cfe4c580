"""open_clip's models. The library is imported lazily, because that takes seconds."""

from fastta.models.open_clip.towers import adopt, load

__all__ = ["adopt", "load"]
