"""RoseCache."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from fastta.core.checks import check_floats, unit_text
from fastta.core.tensors import EqualClasses, product
from fastta.methods.cache.base import EVERY_CACHE_CAN, Cache
from fastta.methods.cache.classes import Classes
from fastta.methods.cache.layout import check_completion, slot_fields, slots_in
from fastta.methods.cache.scoring import text_links
from fastta.methods.cache.slots import POLICIES
from fastta.methods.contract import declare
from fastta.methods.rose.block import step_block
from fastta.methods.rose.class_graph import ClassGraph
from fastta.methods.rose.mathematics import Rose
from fastta.methods.rose.settings import RoseOptions
from fastta.state.layout import Field, Layout

_GRAPH = ("sums", "spread", "gram", "mixing")


class RoseCache(Cache[RoseOptions, Rose]):
    """ROSE-TTA: a few confident, noise-stable features for each class vote on each new one.

    `text_features` is (C, d), and the cache lives on its device. `noise` (n, d) stands in for the
    standard normal noise that `seed` would draw. `backend` is "auto", "native" or "torch".

    Options, with their defaults (docs/methods.md): capacity=5, alpha=1.5, beta=5, n_noise=10,
    sigma=0.01, eta=0.01, completion="text", graph_scale=40, update_first=False, eviction="dual",
    refinement="pseudo", seed=0, logit_scale=100, min_similarity=None, duplicate_similarity=None,
    max_age=None.
    """

    _KIND = "rose"
    _Options = RoseOptions

    def __init__(
        self,
        text_features: Tensor,
        *,
        noise: Tensor | None = None,
        backend: str = "auto",
        **options: Any,
    ) -> None:
        if noise is not None:
            noise = check_floats("noise", noise)
            options.setdefault("n_noise", len(torch.atleast_2d(noise)))
        self._configure(backend, options)
        state = self._new_state(unit_text(text_features))

        shape = state["noise"].shape
        if noise is None:
            generator = torch.Generator().manual_seed(self._options.seed)
            noise = torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu")
        if noise.shape != shape:
            raise ValueError(f"noise must have shape {tuple(shape)}, not {tuple(noise.shape)}")
        if not bool((noise.abs() <= 1e4).all()):
            raise ValueError("noise must be finite, and no larger than 10,000")
        state["noise"].copy_(noise.float())
        self._install(state)

    @classmethod
    def paper(cls, text_features: Tensor, **options: Any) -> "RoseCache":
        """The closest reading of the paper: alpha=3, completion="graph", update_first=True."""
        preset: dict[str, Any] = {"alpha": 3.0, "completion": "graph", "update_first": True}
        return cls(text_features, **(preset | options))

    def _own_layout(self, classes: int, dim: int) -> Layout:
        options = self._options
        check_completion(options.completion, classes)
        layout = {
            **slot_fields("slots", classes, options.capacity, dim),
            "noise": Field((options.n_noise, dim), class_axis=None, learned=False),
            "noise_dots": Field((options.n_noise, classes, options.capacity), class_axis=1),
        }
        if options.completion == "graph":
            square = (classes, classes)
            layout["graph.sums"] = Field((classes, dim), torch.float64)
            layout["graph.spread"] = Field((classes, dim), torch.float64)
            layout["graph.gram"] = Field(square, torch.float64, class_axis=None)
            layout["graph.mixing"] = Field(square, empty=1 / classes, class_axis=None)
        if options.eviction == "lru":
            layout["last_used"] = Field((classes, options.capacity), torch.int64)
        return layout

    def _derive(
        self, state: Mapping[str, Tensor], equal_classes: EqualClasses
    ) -> dict[str, Tensor]:
        derived = {"text_noise": equal_classes.tie(product(state["noise"], state["text"]))}
        if self._options.completion == "text":
            derived["links"] = text_links(state["text"], equal_classes, self._options.graph_scale)
        return derived

    def _kernel_name(self) -> str:
        return "RoseGraphStep" if self._options.completion == "graph" else "RoseStep"

    def _make_reference(self, tensors: Mapping[str, Tensor], classes: Classes) -> Rose:
        has_graph = self._options.completion == "graph"
        return Rose(
            self._options,
            classes,
            slots_in(tensors, "slots", self._options),
            tensors["noise"],
            tensors["noise_dots"],
            tensors.get("links"),
            ClassGraph(*(tensors[f"graph.{name}"] for name in _GRAPH)) if has_graph else None,
            tensors.get("last_used"),
        )

    def _obstacle(self) -> str | None:
        if self._options.policy not in POLICIES:
            return f"eviction={self._options.eviction!r} runs on the PyTorch back end alone"
        if self._options.refinement != "pseudo":
            return f"refinement={self._options.refinement!r} runs on the PyTorch back end alone"
        return None

    def _kernel_options(self) -> dict[str, Any]:
        return super()._kernel_options() | {"policy": self._options.policy}

    def _settle(self) -> None:
        method = self._reference
        if method.graph is not None:
            method.graph.reconcile(method.classes.text, method.slots)

    def _step_block(
        self, features: Tensor, extra: Tensor | None, out: Tensor, update: bool
    ) -> bool:
        if self._reference.graph is not None:
            return False
        step_block(self._reference, self._arguments(), features, out, update)
        return True


ROSE = declare(RoseCache, RoseOptions, EVERY_CACHE_CAN, backend="auto")
ROSE_PAPER = replace(ROSE, make=RoseCache.paper)
