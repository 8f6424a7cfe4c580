"""Labelled data in, measures and reports out."""
