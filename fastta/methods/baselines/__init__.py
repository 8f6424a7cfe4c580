"""Published rivals, in plain PyTorch."""
