"""Caches pickled by fastta 0.1 name `fastta.storage.Record`."""

from fastta.core.storage import Record

__all__ = ["Record"]
