"""Labelled data in, measures and reports out."""

from fastta.evaluation.experiment import evaluate
from fastta.evaluation.results import Results

__all__ = ["Results", "evaluate"]
