"""Vision transformers of any library, run on the CPU with packed weights."""
