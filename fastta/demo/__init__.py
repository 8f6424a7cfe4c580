"""A toy CLIP model and the drawn pictures it knows, for `fastta demo` and for offline tests."""

from pathlib import Path

from fastta.demo.pictures import CLASSES, draw_pictures

# Made by scripts/train_toy_model.py.
MODEL = f"local-dir:{Path(__file__).with_name('model')}"

__all__ = ["CLASSES", "MODEL", "draw_pictures"]
