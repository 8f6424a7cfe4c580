"""A Classifier behind HTTP."""
