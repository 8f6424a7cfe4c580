"""The small models of the encoders' tests."""

from tests.models.conftest import model, models

__all__ = ["model", "models"]
