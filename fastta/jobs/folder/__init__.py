"""A whole folder labelled at once, for `label` and `review`."""
