"""open_clip's models. The library is imported lazily, because that takes seconds."""
