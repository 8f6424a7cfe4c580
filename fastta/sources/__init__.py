"""Users' files: image folders, class lists and feature files."""
