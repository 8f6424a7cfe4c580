"""Finding an open_clip model by the names that people type, and telling models apart."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import torch

from fastta.core.storage import checksum

DEFAULT_WEIGHTS = "openai"
RANDOM_WEIGHTS = "random"
_LOCAL, _HUB = "local-dir:", "hf-hub:"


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


def load_model(model: str, pretrained: str) -> tuple[Any, Any]:
    """A frozen fp32 model on the CPU, in evaluation mode, and its tokenizer."""
    import open_clip

    name = _open_clip_name(model)
    weights = _weight_arguments(name, pretrained)
    # The weights start out random: the same every time, and not from the caller's generator.
    with _quiet_logs(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        try:
            network = open_clip.create_model(name, **weights)
            tokenizer = open_clip.get_tokenizer(name)
        except Exception as error:  # open_clip, the hub and the weights' readers share no base
            raise _explained(error, name) from error
    if not hasattr(network, "visual") or not hasattr(network, "logit_scale"):
        raise ValueError(f"{model} is not a model that matches images with text")
    return network.eval().requires_grad_(False), tokenizer


def _open_clip_name(model: str) -> str:
    import open_clip

    if model.startswith(_HUB):
        return model
    built_in = {name.lower(): name for name in open_clip.list_models()}
    # OpenAI writes ViT-L/14@336px for open_clip's ViT-L-14-336.
    spelled = model.lower().replace("/", "-").replace("@", "-").removesuffix("px")
    if spelled in built_in:
        return built_in[spelled]
    folder = os.path.expanduser(model.removeprefix(_LOCAL))
    if model.startswith(_LOCAL) or os.path.isdir(folder):
        return _LOCAL + folder
    close = [built_in[name] for name in get_close_matches(spelled, built_in)]
    raise ValueError(
        f"there is no model {model!r}: give an open_clip name such as "
        f"{', '.join(close or ['ViT-B-16'])}, or {_HUB}OWNER/NAME, or {_LOCAL}FOLDER"
    )


def _weight_arguments(name: str, pretrained: str) -> dict[str, Any]:
    import open_clip

    if pretrained == RANDOM_WEIGHTS:
        return {"load_weights": False, "pretrained_text": False}
    if name.startswith((_LOCAL, _HUB)):
        if pretrained != DEFAULT_WEIGHTS:
            raise ValueError(f"{name} has weights of its own: leave out pretrained={pretrained!r}")
        return {"require_pretrained": True}
    if tag := open_clip.get_pretrained_cfg(name, pretrained):
        # OpenAI's weights, among others, were trained with QuickGELU and lose accuracy without it.
        return {"pretrained": pretrained, "force_quick_gelu": tag.get("quick_gelu", False)}
    if os.path.isfile(path := os.path.expanduser(pretrained)):
        return {"pretrained": path}
    choices = [*open_clip.list_pretrained_tags_by_model(name), "the path of a checkpoint"]
    raise ValueError(
        f"{name} has no weights called {pretrained!r}: set pretrained to {' or '.join(choices)}"
    )


def _explained(error: Exception, name: str) -> Exception:
    cause = " ".join(str(error).split())
    no_weights = cause.startswith("Required pretrained weights")
    if no_weights and name.startswith(_LOCAL):
        return OSError(f"{name} holds no weights: expected open_clip_model.safetensors")
    if no_weights or cause.startswith(("Failed to download", "Failed initial")):
        return OSError(
            f"could not download {name}: check the name and the network, or copy the model's "
            f"open_clip_config.json and weights into a folder and use --model {_LOCAL}FOLDER"
        )
    kind = OSError if isinstance(error, OSError) else ValueError
    return kind(f"could not load {name}: {cause[:300]}")


@contextmanager
def _quiet_logs() -> Iterator[None]:
    """Whatever matters in the loaders' logs reaches the caller as an error."""
    levels = {log: log.level for log in map(logging.getLogger, ("open_clip", "huggingface_hub"))}
    for log in levels:
        log.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)


def model_identity(network: Any) -> str:
    """A hash of what decides the features, whatever name or folder the model came from."""
    from open_clip.layers import QuickGELU

    modules = list(network.modules())
    preprocessing = network.visual.preprocess_cfg
    # The weights' names and shapes give the rest of the architecture.
    description = [
        any(isinstance(module, QuickGELU) for module in modules),
        [module.num_heads for module in modules if hasattr(module, "num_heads")],
        image_size(network),
        [preprocessing[key] for key in ("mean", "std", "interpolation", "resize_mode")],
        preprocessing["fill_color"],
    ]
    return checksum(json.dumps(description), network.state_dict())


def image_size(network: Any) -> tuple[int, int]:
    """The height and width of the model's input."""
    size = network.visual.preprocess_cfg["size"]
    return (size, size) if isinstance(size, int) else (size[0], size[1])
