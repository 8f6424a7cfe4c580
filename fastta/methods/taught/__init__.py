"""What a labelled folder taught, in a bounded form that answers each new image alone."""
