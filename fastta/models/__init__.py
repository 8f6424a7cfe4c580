"""Images and prompts to features, through open_clip, transformers or timm."""
