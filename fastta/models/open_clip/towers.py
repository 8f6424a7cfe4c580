"""An open_clip model behind the protocols."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastta.models.location import Location
from fastta.models.one_tower import without
from fastta.models.open_clip import models
from fastta.models.open_clip.shortcuts import fuse_quick_gelu, skip_unread_tokens
from fastta.models.open_clip.text import text_tower
from fastta.models.open_clip.vit_weights import vit_weights_of
from fastta.models.pixels import FixedSizeTower, Normalizer, PlainView
from fastta.models.protocols import ModelTraits, Request, Towers, has_no_text, logit_bias_of
from fastta.models.regions import whole_and_regions
from fastta.models.resizing import Resizing
from fastta.state.records import checksum


def load(location: Location, request: Request) -> Towers:
    """Both towers, since the library reads a checkpoint whole."""
    network, tokenizer = models.load_model(location)
    identities = [] if request.traits else [_identity(network)]
    if own := models.checkpoint_preprocessing(location):
        network.visual.preprocess_cfg = network.visual.preprocess_cfg | own
        # Files of format version 1 know such a model by its hash with OpenAI's preprocessing.
        identities = identities and [_identity(network), *identities]
    return _towers(network, tokenizer, identities, request)


def adopt(network: Any, helpers: Sequence[Any], request: Request) -> Towers:
    """`helpers` may hold the tokenizer, which a model with CLIP's vocabulary does not need."""
    from open_clip import SimpleTokenizer

    if not hasattr(network, "logit_scale"):
        raise has_no_text(type(network).__name__)
    tokenizer = next((helper for helper in helpers if hasattr(helper, "context_length")), None)
    if tokenizer is None:
        tokenizer = SimpleTokenizer(context_length=network.context_length)
        if network.vocab_size != tokenizer.vocab_size:
            raise ValueError("this model has a tokenizer of its own: give model=(model, tokenizer)")
    return _towers(network.eval(), tokenizer, [_identity(network)], request)


def plain_view(settings: Mapping[str, Any]) -> PlainView:
    from open_clip.transform import PreprocessCfg, image_transform_v2

    transform = image_transform_v2(PreprocessCfg(**settings), is_train=False)
    *steps, _to_floats, _normalize = transform.transforms
    return PlainView(steps, settings["resize_mode"], Resizing.of_torchvision(steps))


def image_size(network: Any) -> tuple[int, int]:
    """The height and width of the model's input."""
    size = network.visual.preprocess_cfg["size"]
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def _towers(network: Any, tokenizer: Any, identities: list[str], request: Request) -> Towers:
    from open_clip.model import ModifiedResNet, VisionTransformer, convert_weights_to_lp

    size, device, dtype = image_size(network), request.device, request.dtype
    with_regions = _network_with_regions(network.visual) if size[0] == size[1] else None
    scale, bias = float(network.logit_scale.exp()), logit_bias_of(network)
    traits = request.traits or ModelTraits(identities, size, scale, bias, bool(with_regions))
    fuse_quick_gelu(network.requires_grad_(False))
    skip_unread_tokens(network.visual)
    if dtype != torch.float32:
        convert_weights_to_lp(network, dtype)
    if type(network.visual) is ModifiedResNet and (device.type, dtype) == ("cpu", torch.bfloat16):
        network.visual.to(memory_format=torch.channels_last)  # which oneDNN need not reorder
    network.to(device)

    settings = network.visual.preprocess_cfg
    image = FixedSizeTower(
        plain_view(settings),
        Normalizer(settings["mean"], settings["std"], device, dtype),
        network.encode_image,
        read_weights=partial(vit_weights_of, network.visual, size),
        network_with_regions=with_regions,
        capturable=type(network.visual) in (VisionTransformer, ModifiedResNet),  # not timm's
    )
    return Towers(traits, image, text_tower(without(network, "visual"), tokenizer))


def _network_with_regions(visual: Any) -> Callable[[Tensor], Tensor] | None:
    """For SigLIP, whose tower is timm's."""
    trunk: Any = getattr(visual, "trunk", None)
    if getattr(trunk, "global_pool", None) != "map" or trunk.num_prefix_tokens:
        return None
    return lambda x: whole_and_regions(
        trunk.forward_features(x), lambda tokens: visual.head(trunk.forward_head(tokens))
    )


def _identity(network: Any) -> str:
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
