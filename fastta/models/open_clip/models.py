"""Finding an open_clip model by the names that people type."""

import os
from difflib import get_close_matches
from typing import Any

from fastta.models.location import (
    DEFAULT_WEIGHTS,
    HUB,
    LOCAL,
    RANDOM_WEIGHTS,
    Location,
    built_in_name,
    could_not_download,
)
from fastta.models.protocols import has_no_text


def imagenet_classes() -> list[str]:
    """open_clip's names for ImageNet's 1,000 classes. Two of them occur twice."""
    import open_clip

    return list(open_clip.IMAGENET_CLASSNAMES)


def imagenet_templates(count: int) -> list[str]:
    """OpenAI's 7 or 80 prompt templates for ImageNet."""
    import open_clip

    sets = {7: open_clip.SIMPLE_IMAGENET_TEMPLATES, 80: open_clip.OPENAI_IMAGENET_TEMPLATES}
    if count not in sets:
        raise ValueError(f"ImageNet's templates come in sets of 7 and 80, not {count!r}")
    return [template("{}") for template in sets[count]]


def load_model(location: Location) -> tuple[Any, Any]:
    """A frozen fp32 model on the CPU, in evaluation mode, and its tokenizer."""
    import open_clip

    name = _open_clip_name(location)
    weights = _weight_arguments(name, location)
    try:
        network = open_clip.create_model(name, **weights)
        tokenizer = open_clip.get_tokenizer(name)
    except Exception as error:  # open_clip, the hub and the weights' readers share no base
        raise _explained(error, name) from error
    if not hasattr(network, "visual") or not hasattr(network, "logit_scale"):
        raise has_no_text(location.model)
    return network.eval().requires_grad_(False), tokenizer


def checkpoint_preprocessing(location: Location) -> dict[str, Any]:
    """A checkpoint holds none, so it gets that on which its architecture's weights all agree."""
    import open_clip
    from open_clip.transform import PreprocessCfg

    name = built_in_name(location.model)
    if name is None or not os.path.isfile(location.pretrained):
        return {}
    tags = open_clip.list_pretrained_tags_by_model(name)
    own = {}
    for key in ("mean", "std", "interpolation", "resize_mode"):
        values = {open_clip.get_pretrained_cfg(name, tag)[key] for tag in tags}
        if len(values) == 1 and values != {getattr(PreprocessCfg, key)}:
            own[key] = values.pop()
    return own


def _open_clip_name(location: Location) -> str:
    import open_clip

    model = location.model
    if name := built_in_name(model):
        return name
    if model.startswith(LOCAL) or os.path.isdir(os.path.expanduser(model)):
        return LOCAL + os.path.expanduser(location.name)
    if location.has_own_weights:
        return HUB + location.name
    close = get_close_matches(model, open_clip.list_models()) or ["ViT-B-16"]
    raise ValueError(
        f"there is no model {model!r}: give an open_clip name such as {', '.join(close)}, "
        "or OWNER/NAME on the Hugging Face hub, or a folder"
    )


def _weight_arguments(name: str, location: Location) -> dict[str, Any]:
    import open_clip

    pretrained = location.pretrained
    if pretrained == RANDOM_WEIGHTS:
        return {"load_weights": False, "pretrained_text": False}
    if name.startswith((LOCAL, HUB)):
        if pretrained != DEFAULT_WEIGHTS:
            raise location.needless_weights()
        return {"require_pretrained": True}
    if tag := open_clip.get_pretrained_cfg(name, pretrained):
        # OpenAI's weights, among others, were trained with QuickGELU and lose accuracy without it.
        return {"pretrained": pretrained, "force_quick_gelu": tag.get("quick_gelu", False)}
    if os.path.isfile(pretrained):
        return {"pretrained": pretrained}
    choices = [*open_clip.list_pretrained_tags_by_model(name), "the path of a checkpoint"]
    raise ValueError(
        f"{name} has no weights called {pretrained!r}: set pretrained to {' or '.join(choices)}"
    )


def _explained(error: Exception, name: str) -> Exception:
    cause = " ".join(str(error).split())
    no_weights = cause.startswith("Required pretrained weights")
    if no_weights and name.startswith(LOCAL):
        return OSError(f"{name} holds no weights: expected open_clip_model.safetensors")
    if no_weights or cause.startswith(("Failed to download", "Failed initial")):
        return could_not_download(name)
    kind = OSError if isinstance(error, OSError) else ValueError
    return kind(f"could not load {name}: {cause[:300]}")
