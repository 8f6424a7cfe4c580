"""Train the toy CLIP model that `fastta demo` and the offline tests use.

    python scripts/train_toy_model.py fastta/demo/model

It is a real open_clip model, a ResNet and a causal text tower with CLIP's tokenizer, trained on
clean drawings only. The run is seeded, uses one core and takes about three minutes. Another
processor or torch version rounds differently and gives an equivalent model, not the same bits.
"""

import argparse
import json
import math
from pathlib import Path

import numpy as np
import open_clip
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from tqdm import trange

from fastta.demo.pictures import CLASSES, COLOURS, draw_picture

IMAGE_SIZE = 64
CONFIG = {
    "model_cfg": {
        "embed_dim": 64,
        "vision_cfg": {"image_size": IMAGE_SIZE, "layers": [1] * 4, "width": 8, "head_width": 32},
        # The embedding of CLIP's 49,408 tokens is most of the file, so the tower is narrow.
        "text_cfg": {"width": 16, "heads": 2, "layers": 2},
    },
    "preprocess_cfg": {"mean": [0.5] * 3, "std": [0.5] * 3},
}
TEMPLATES = [
    *open_clip.OPENAI_IMAGENET_TEMPLATES,
    *open_clip.SIMPLE_IMAGENET_TEMPLATES,
    *[lambda name: f"a photo of a {name}.", lambda name: name] * 10,
]
SUBJECTS = [*CLASSES, *(f"{colour} shape" for colour in COLOURS)]
LOGIT_SCALE = 100.0
PICTURES = 8000
BATCH = 64
# Not a seed of any picture that the demo or a test draws.
SEED = 20_240_101


def draw_training_set(rng: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Pixels as bytes, and each picture's shape and colour."""
    shapes = rng.integers(len(CLASSES), size=PICTURES)
    colours = rng.integers(len(COLOURS), size=PICTURES)
    names = list(COLOURS)
    pictures = [
        draw_picture(CLASSES[shape], names[colour], rng).resize((IMAGE_SIZE, IMAGE_SIZE))
        for shape, colour in zip(shapes, colours, strict=True)
    ]
    pixels = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)
    return pixels, torch.from_numpy(shapes), torch.from_numpy(colours)


def random_crops(pixels: torch.Tensor) -> torch.Tensor:
    """Normalised crops, half of them mirrored.

    They go down to RTA's smallest, so that the model learns to doubt a view that shows little.
    """
    count = len(pixels)
    areas = torch.empty(count, 1).uniform_(0.08, 1.2)
    stretch = torch.empty(count, 1).uniform_(-0.15, 0.15) * torch.tensor([1, -1])
    sides = (areas.sqrt() * stretch.exp()).clamp(max=1)
    offsets = (1 - sides) * torch.empty(count, 2).uniform_(-1, 1)
    sides[::2, 0] *= -1
    transforms = torch.cat([torch.diag_embed(sides), offsets[:, :, None]], dim=2)
    grid = F.affine_grid(transforms, list(pixels.shape), align_corners=False)
    crops = F.grid_sample(pixels / 127.5 - 1, grid, padding_mode="border", align_corners=False)
    return crops.contiguous(memory_format=torch.channels_last)


def distance_from_clip(images: torch.Tensor, texts: torch.Tensor) -> torch.Tensor:
    """How far the cosines are from CLIP's, for which the methods' defaults are made."""
    distinct = ~torch.eye(len(texts), dtype=torch.bool)
    return (
        (images @ texts.T - 0.22).square().mean()
        + ((texts @ texts.T)[distinct] - 0.8).square().mean()
        + ((images @ images.T).mean() - 0.65).square()
    )


def train(steps: int) -> open_clip.CLIP:
    torch.manual_seed(SEED)
    rng = np.random.default_rng(SEED)
    pixels, shapes, colours = draw_training_set(rng)
    captions = torch.stack([open_clip.tokenize(list(map(t, SUBJECTS))) for t in TEMPLATES])

    model = open_clip.CLIP(**CONFIG["model_cfg"], init_logit_scale=math.log(LOGIT_SCALE))
    model.visual.to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, steps, pct_start=0.15)

    for step in (progress := trange(steps, mininterval=5)):
        batch = torch.randint(PICTURES, (BATCH,))
        templates = torch.randint(len(TEMPLATES), (len(SUBJECTS),))
        images = model.encode_image(random_crops(pixels[batch]), normalize=True)
        texts = model.encode_text(captions[templates, range(len(SUBJECTS))], normalize=True)

        # The full scale from the start would saturate the softmax before anything is learnt.
        scale = LOGIT_SCALE * min(1, 0.1 + 2 * step / steps)
        by_shape, by_colour = (scale * images @ texts.T).split([len(CLASSES), len(COLOURS)], dim=1)
        loss = (
            F.cross_entropy(by_shape, shapes[batch], label_smoothing=0.02)
            + 0.2 * F.cross_entropy(by_colour, colours[batch], label_smoothing=0.02)
            + 20 * distance_from_clip(images, texts)
        )
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        progress.set_postfix(loss=loss.item(), refresh=False)
    return model


def save(model: open_clip.CLIP, folder: Path) -> None:
    """Write open_clip's local-dir layout, with the matrices in half precision."""
    weights = {
        name: (tensor.half() if tensor.dim() > 1 else tensor).contiguous()
        for name, tensor in model.state_dict().items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "open_clip_model.safetensors")
    config = json.dumps(CONFIG, indent=2) + "\n"
    (folder / "open_clip_config.json").write_text(config, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the toy model of `fastta demo`.")
    parser.add_argument("folder", type=Path, help="where to write the model")
    parser.add_argument("--steps", type=int, default=1500)
    args = parser.parse_args()
    torch.set_num_threads(1)
    save(train(args.steps), args.folder)


if __name__ == "__main__":
    main()
