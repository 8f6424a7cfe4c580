"""A stream answered as it comes: the Classifier, and the runs of `classify` and `serve`."""
