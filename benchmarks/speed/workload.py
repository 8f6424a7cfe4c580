"""Seeded features with CLIP's geometry, and caches in a known state."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

import fastta

Cache = Any  # a RoseCache, an RtaCache or a TdaCache

METHODS: dict[str, Callable[..., Cache]] = {
    "rose": fastta.RoseCache,
    "rose-paper": fastta.RoseCache.paper,
    "rta": fastta.RtaCache,
    "tda": fastta.TdaCache,
}
FILLING, QUARTER_UNFILLED, FULL = "filling", "quarter unfilled", "full"
ENTRIES_WHEN_UNFILLED = 2

# By how much a feature's own logit exceeds ln C, give or take noise of about 1.
DOUBTFUL, TYPICAL, CONFIDENT = (-0.5, 1.0), (2.0, 7.0), (6.0, 8.0)


class Workload:
    """Cosines are about 0.8 between texts, 0.6 between images and 0.22 between the two.

    Every fourth class is rare: streams leave it unfilled.
    """

    def __init__(self, classes: int, dim: int, device: torch.device) -> None:
        self.classes, self.dim, self.device = classes, dim, device
        self._generator = torch.Generator().manual_seed(0)
        self._text_axis, self._image_axis = self._directions(2)
        self._class_axes = self._directions(classes)
        self.text = normalize(0.9 * self._text_axis + 0.45 * self._class_axes).to(device)
        self.everyone = torch.arange(classes)
        self.rare = self.everyone[3::4]
        self.common = self.everyone[self.everyone % 4 != 3]

    def features(self, labels: Tensor, margins: tuple[float, float] = TYPICAL) -> Tensor:
        margin = torch.empty(len(labels), 1).uniform_(*margins, generator=self._generator)
        own = (math.log(self.classes) + margin) / (100 * 0.45)
        features = self._directions(len(labels)).mul_(0.6).addcmul_(own, self._class_axes[labels])
        return normalize(features.add_(0.25 * self._text_axis + 0.73 * self._image_axis)).to(
            self.device
        )

    def stream(self, count: int) -> Tensor:
        """Features of the common classes."""
        picks = torch.randint(len(self.common), (count,), generator=self._generator)
        return self.features(self.common[picks])

    def stream_from_empty(self, count: int) -> Tensor:
        """A stream in which each rare class turns up too seldom to fill."""
        features, rare = self.stream(count), self.rare.repeat(ENTRIES_WHEN_UNFILLED)
        places = torch.randperm(count, generator=self._generator)[: len(rare)]
        features[places] = self.features(rare)[:count]
        return features

    def cache(self, method: str, fill: str) -> Cache:
        """A cache with all, a quarter or none of its classes short of entries."""
        cache = METHODS[method](self.text)
        if method == "rose-paper":
            # The presets admit alike, and loading builds the graph once, not once an entry.
            cache.load_state_dict(cache.state_dict() | self.cache("rose", fill).state_dict())
            return cache

        filled = {FILLING: self.everyone[:0], QUARTER_UNFILLED: self.common, FULL: self.everyone}
        more = cache.options["capacity"] - ENTRIES_WHEN_UNFILLED
        labels = torch.cat([self.everyone.repeat(ENTRIES_WHEN_UNFILLED), filled[fill].repeat(more)])
        cache.step(self.features(labels, CONFIDENT))
        if method == "tda":  # for its negative cache
            cache.step(self.features(filled[fill].repeat(4), DOUBTFUL))
        return cache

    def _directions(self, count: int) -> Tensor:
        return normalize(torch.randn(count, self.dim, generator=self._generator))


def entries_held(cache: Cache) -> int:
    """In all of its tables."""
    state = cache.state_dict()
    return sum(int((state[name] >= 0).sum()) for name in state if name.endswith(".positions"))


def unfilled_classes(cache: Cache) -> int:
    return sum(entries < cache.options["capacity"] for entries in cache.stats()["entries"])


def bytes_to_read(cache: Cache) -> int:
    """What a step cannot do without: W, the entries, their products with the noise, and links."""
    classes, dim = cache.text.shape
    rows = classes + entries_held(cache)
    link_rows = {"text": unfilled_classes(cache), "graph": classes}
    links = classes * link_rows.get(cache.options.get("completion"), 0)
    return 4 * (rows * (dim + cache.options.get("n_noise", 0)) + links)
