"""A classifier that a folder taught: its file, its use on new images, and its export."""
