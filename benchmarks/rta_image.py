"""The time and memory of one whole RTA image, beside the plain computation.

    python benchmarks/rta_image.py

The weights are random, which changes no timing. The two must agree, or nothing is reported.
"""

import argparse
import gc
import json
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from open_clip.model import convert_weights_to_lp
from open_clip.transform import PreprocessCfg, image_transform_v2
from PIL import Image
from torch import Tensor
from torchvision import transforms

from fastta import RtaCache
from fastta.evaluation.meter import PeakMemory, clock
from fastta.methods.rta import evidence
from fastta.methods.tuning.step import TuningOptions
from fastta.methods.tuning.tuner import PromptTuner
from fastta.models.encoder import Encoder
from fastta.models.location import RANDOM_WEIGHTS, Location
from fastta.models.open_clip.models import imagenet_classes, load_model
from fastta.models.open_clip.towers import image_size
from fastta.models.views import Views

OPTIONS = TuningOptions()
STAGES = ("views", "image tower", "text tower", "cache")
# The plain computation's activations take 30 MB a class in fp32, too much for a CPU all at once.
CPU_CLASSES_AT_ONCE = 50
STREAM_BATCH, STREAM_BATCHES = 8, 16


class Fast:
    def __init__(self, model: str, names: list[str], views: int, device: torch.device) -> None:
        self.encoder = Encoder(model, RANDOM_WEIGHTS, device)
        self.views = Views(self.encoder, views=views)
        self.tuner = PromptTuner(self.encoder, names, OPTIONS)
        self.cache = RtaCache(self.tuner.text, logit_scale=self.encoder.logit_scale)

    def make_views(self, photo: Image.Image) -> Tensor:
        return self.views.make(self.views.prepare(photo), position=0)

    def encode(self, pixels: Tensor) -> Tensor:
        return self.encoder.encode_images(pixels)

    def tune(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.tuner.step(features[None])

    def stream(self, photo: Image.Image, batches: int) -> None:
        """As a Classifier does it: several images at a time, without waiting for the device."""
        for first in range(0, batches * STREAM_BATCH, STREAM_BATCH):
            positions = range(first, first + STREAM_BATCH)
            views = self.views.encode([self.views.prepare(photo) for _ in positions], positions)
            features, cosines = self.tuner.step(views)
            self.cache.step(features, cosines=cosines)


class Plain:
    """Pillow's views, open_clip's towers on 77 tokens a class, autograd and torch's AdamW."""

    def __init__(self, model: str, names: list[str], views: int, text: Tensor) -> None:
        self.device, self.count, self.text = text.device, views, text
        self.dtype = torch.float16 if text.is_cuda else torch.float32
        torch.manual_seed(0)  # the weights that fastta calls "random"
        self.network, tokenizer = load_model(Location.of(model, RANDOM_WEIGHTS))
        convert_weights_to_lp(self.network, self.dtype)
        self.network.to(self.device)
        self.scale = float(self.network.logit_scale.exp())
        self.cache = RtaCache(text, logit_scale=self.scale, backend="torch")

        settings = PreprocessCfg(**self.network.visual.preprocess_cfg)
        self.preprocess = image_transform_v2(settings, is_train=False)
        crop = transforms.RandomResizedCrop(image_size(self.network))
        self.augment = transforms.Compose(
            [crop, transforms.RandomHorizontalFlip(), *self.preprocess.transforms[-2:]]
        )

        self.tokens = tokenizer([f"{OPTIONS.prompt} {name}." for name in names]).to(self.device)
        self.at_once = len(names) if text.is_cuda else CPU_CLASSES_AT_ONCE
        self.embedding = getattr(self.network, "text", self.network).token_embedding
        self.start = self.embedding.weight[tokenizer.encode(OPTIONS.prompt)].float()

    def make_views(self, photo: Image.Image) -> Tensor:
        views = [self.preprocess(photo), *(self.augment(photo) for _ in range(self.count - 1))]
        return torch.stack(views).to(self.device).to(self.dtype)

    def encode(self, pixels: Tensor) -> Tensor:
        return F.normalize(self.network.encode_image(pixels).float())

    def tune(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """A forward and a backward pass, the step, and another forward pass.

        The loss is taken on text features that are given for free, so that splitting the classes
        costs no further pass.
        """
        text = self.text.clone().requires_grad_()
        cosines = features @ text.T
        evidence.ree_loss(cosines, logit_scale=self.scale).backward()
        _, uncertainty = evidence.opinions(cosines.detach(), logit_scale=self.scale)
        kept = evidence.lowest_views(uncertainty, OPTIONS.keep)
        feature = F.normalize(features[kept].mean(0, keepdim=True))

        context = self.start.clone().requires_grad_()
        loss_scale = 1 / text.grad.abs().max()  # for fp16
        parts = self.tokens.split(self.at_once)
        for tokens, gradient in zip(parts, text.grad.split(self.at_once), strict=True):
            self.encode_text(tokens, context).backward(gradient * loss_scale)
        context.grad /= loss_scale
        torch.optim.AdamW([context], OPTIONS.lr).step()
        tuned = torch.cat([self.encode_text(tokens, context.detach()) for tokens in parts])
        return feature, feature @ tuned.T

    def encode_text(self, tokens: Tensor, context: Tensor) -> Tensor:
        def insert(module: object, inputs: object, embedded: Tensor) -> None:
            embedded[:, 1 : 1 + len(context)] = context

        with self.embedding.register_forward_hook(insert):
            return F.normalize(self.network.encode_text(tokens).float())


@dataclass
class Measured:
    milliseconds: dict[str, float]  # the median of each stage
    cosines: Tensor


def distinct_views(text: Tensor, count: int) -> Tensor:
    """Features to tune on. Random weights' own are so alike that rounding picks the views kept."""
    noise = torch.randn(count, text.shape[1], generator=torch.Generator().manual_seed(0))
    certainty = torch.linspace(0, 2, count)[:, None].to(text)
    return F.normalize(
        F.normalize(noise).to(text) + certainty * F.normalize(text - text.mean(0))[0]
    )


def measure(method: Fast | Plain, photo: Image.Image, rounds: int, features: Tensor) -> Measured:
    """Each stage by itself. The text tower is tuned on `features`."""
    device = method.cache.device
    times: dict[str, list[float]] = {stage: [] for stage in STAGES}

    def timed(stage: str, function: Callable, *arguments: object, **options: object):
        began = clock(device)
        result = function(*arguments, **options)
        times[stage].append(1000 * (clock(device) - began))
        return result

    for _ in range(rounds):
        timed("image tower", method.encode, timed("views", method.make_views, photo))
        feature, cosines = timed("text tower", method.tune, features)
        timed("cache", method.cache.step, feature, cosines=cosines)
    medians = {stage: statistics.median(values) for stage, values in times.items()}
    return Measured(medians | {"whole image": sum(medians.values())}, cosines)


def peak_gib(peak: PeakMemory, device: torch.device) -> float:
    """On CUDA all that torch has reserved, since a graph's memory is not counted as allocated."""
    held = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else peak.bytes
    return held / 2**30


def run(model: str, classes: int, views: int, device: torch.device) -> dict[str, dict[str, float]]:
    on_gpu = device.type == "cuda"
    names = imagenet_classes()[:classes]
    photo = Image.fromarray(np.random.default_rng(0).integers(256, size=(375, 500, 3), dtype="B"))
    rounds = 11 if on_gpu else 1  # the median leaves out the warm-up and the graphs' capture

    fast = Fast(model, names, views, device)
    text = fast.tuner.text
    features = distinct_views(text, views)
    with PeakMemory(device) as peak:
        pooled, _ = fast.tune(features)  # makes the kept forward pass, once for all images
        ours = measure(fast, photo, rounds, features)
        if on_gpu:
            fast.stream(photo, batches=2)
            began = clock(device)
            fast.stream(photo, STREAM_BATCHES)
            each = (clock(device) - began) / (STREAM_BATCHES * STREAM_BATCH)
            ours.milliseconds["in a stream"] = 1000 * each
    results = {"fastta": ours.milliseconds | {"peak GiB": peak_gib(peak, device)}}
    untuned = pooled @ text.T
    del fast
    gc.collect()
    torch.cuda.empty_cache()

    plain = Plain(model, names, views, text)
    with PeakMemory(device) as peak:
        theirs = measure(plain, photo, rounds, features)
    if on_gpu:  # a loader's workers would make the plain views while the GPU is busy
        theirs.milliseconds["in a stream"] = sum(theirs.milliseconds[stage] for stage in STAGES[1:])
    results["plain"] = theirs.milliseconds | {"peak GiB": peak_gib(peak, device)}

    # The first AdamW step follows each gradient's sign, which fp16 can flip where it is near 0.
    error = float((ours.cosines - theirs.cosines).norm() / (theirs.cosines - untuned).norm())
    if not error < (0.2 if on_gpu else 0.01):
        raise SystemExit(f"the tuned cosines differ by {error:.1%} of what the step changes")
    print(f"The tuned cosines agree to {error:.1e} of what the step changes.")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="ViT-B-16-quickgelu")
    parser.add_argument("--classes", type=int, default=1000, help="at most ImageNet's 1000")
    parser.add_argument("--views", type=int, default=64)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    args = parser.parse_args()

    device = torch.device(args.device)
    on_gpu = device.type == "cuda"
    machine = torch.cuda.get_device_name(device) if on_gpu else f"{torch.get_num_threads()} threads"
    setting = f"{args.model}, {args.classes} classes, {args.views} views, {machine}"
    print(setting)
    results = run(args.model, args.classes, args.views, device)

    print(f"{'ms':12}{'fastta':>12}{'plain':>12}{'ratio':>9}")
    for row, ours in results["fastta"].items():
        theirs = results["plain"][row]
        print(f"{row:12}{ours:12.2f}{theirs:12.2f}{theirs / ours:9.1f}")
    if not on_gpu:
        print(f"On the CPU the plain text tower takes {CPU_CLASSES_AT_ONCE} classes at a time.")
    if args.json:
        record = {"setting": setting, "torch": torch.__version__, **results}
        args.json.write_text(json.dumps(record, indent=2), encoding="utf-8")


if __name__ == "__main__":
    main()
