"""ECALP (Li et al., ICLR 2025), without labelled examples. The values are its authors'.

Every image so far is a node of a graph, with edges to its nearest images and nearest texts. For
each new image, the texts' labels spread along the edges, starting from what the last image left.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fastta.core.options import Options, integer, number
from fastta.core.tensors import product
from fastta.methods.baselines.stepwise import EVERY_STEPWISE_CAN, Stepwise, StepwiseOptions
from fastta.methods.contract import declare
from fastta.methods.joint.graph import Links

_CARRIED_SHARE = 0.2  # of an image's best score, with which it starts the next step
_ROOT_OF_DEGREE_OFFSET = 1e-6
_SCORE_TO_LOGIT = 10_000


@dataclass(frozen=True, kw_only=True)
class EcalpOptions(Options):
    image_edges: int = integer(8, 1, 1000)
    text_edges: int = integer(3, 1, 1000)
    edge_power: float = number(10, 1, 20)
    propagations: int = integer(3, 1, 1000)


class _Graph(NamedTuple):
    """A row for each image."""

    images: Tensor  # its nearest images, of which it is usually one
    likenesses: Tensor  # to those, and -inf where there are too few
    texts: Tensor  # its nearest texts
    cosines: Tensor  # to those
    label: Tensor  # (N, 1): its best class after the last step
    carried: Tensor  # (N, 1): the score of that class, with which it starts the next step

    def joined(self, other: "_Graph") -> "_Graph":
        return _Graph(*map(torch.cat, zip(self, other, strict=True)))

    def linked_to(self, image: int, likenesses: Tensor) -> "_Graph":
        """`image` takes the place of each row's furthest neighbour, if it is nearer."""
        furthest, slots = self.likenesses.min(1, keepdim=True)
        is_nearer = likenesses[:, None] > furthest
        images = self.images.gather(1, slots).masked_fill(is_nearer, image)
        return self._replace(
            images=self.images.scatter(1, slots, images),
            likenesses=self.likenesses.scatter(1, slots, furthest.maximum(likenesses[:, None])),
        )


class Ecalp(Stepwise):
    """It keeps every image, so a step's time and memory grow with images × classes."""

    def __init__(self, text: Tensor, **options: Any) -> None:
        self._options = EcalpOptions(**options)
        super().__init__(text, StepwiseOptions(logit_scale=1))  # so `zero_shot` holds cosines
        # Images are compared mostly along the dimensions in which the texts differ.
        self._emphasis = F.normalize(self._text.var(0, correction=0), dim=0)
        self._emphasised = torch.zeros_like(self._text[:1])  # the images, and room for more
        no_image = self._node(self._text.new_zeros(1), self._text[:, 0])
        self._graph = self._next_graph = _Graph(*(column[:0] for column in no_image))

    def state_dict(self) -> dict[str, Tensor]:
        state = {"emphasised": self._emphasised[: self._seen], **self._graph._asdict()}
        return {name: tensor.clone() for name, tensor in state.items()}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:
        device = self._text.device
        self._graph = _Graph(*(state[name].to(device, copy=True) for name in _Graph._fields))
        self._emphasised = F.pad(state["emphasised"].to(device), (0, 0, 0, 1))
        self._seen = len(self._graph.images)

    def _predict(self, feature: Tensor, zero_shot: Tensor) -> Tensor:
        new = self._seen
        self._emphasised[new] = F.normalize(feature * self._emphasis, dim=0)
        likenesses = product(feature, self._emphasised[: new + 1])
        graph = self._graph.linked_to(new, likenesses[:new])
        graph = graph.joined(self._node(likenesses, zero_shot))

        # As in the authors' code, the new image has a twin for one step, and the twin answers.
        with_twin = graph.linked_to(new + 1, likenesses)
        with_twin = with_twin.joined(_Graph(*(column[new:] for column in with_twin)))
        scores = self._propagate(with_twin)

        best, label = scores[:-1].max(1, keepdim=True)
        self._next_graph = graph._replace(label=label, carried=_CARRIED_SHARE * best)
        return _SCORE_TO_LOGIT * scores[-1]

    def _learn(self, feature: Tensor, zero_shot: Tensor) -> None:
        self._graph = self._next_graph
        if self._seen == len(self._emphasised):
            self._emphasised = F.pad(self._emphasised, (0, 0, 0, self._seen))

    def _node(self, likenesses: Tensor, cosines: Tensor) -> _Graph:
        edges = self._options.image_edges
        near = F.pad(likenesses, (0, edges), value=-math.inf)[None].topk(edges)
        images = near.indices.clamp(max=len(likenesses) - 1)
        cosines, texts = cosines[None].topk(min(self._options.text_edges, len(cosines)))
        return _Graph(images, near.values, texts, cosines, texts[:, :1], 0 * cosines[:, :1])

    def _propagate(self, graph: _Graph) -> Tensor:
        """(N, C) scores. Each edge runs both ways, divided by the roots of its ends' degrees."""
        count, classes = len(graph.images), len(self._text)
        weights = graph.likenesses.nan_to_num(neginf=0).abs() ** self._options.edge_power
        text_weights = graph.cosines.abs() ** self._options.edge_power

        image_degrees = weights.sum(1) + text_weights.sum(1) + _totals(graph.images, weights, count)
        image_roots, text_roots = (
            degrees.sqrt() + _ROOT_OF_DEGREE_OFFSET
            for degrees in (image_degrees, _totals(graph.texts, text_weights, classes))
        )
        weights /= image_roots[:, None] * image_roots.take(graph.images)
        text_weights /= image_roots[:, None] * text_roots.take(graph.texts)
        edges = _both_ways(graph.images, weights)

        scores = weights.new_zeros(count, classes).scatter_(1, graph.label, graph.carried)
        for _ in range(self._options.propagations):
            scores = (edges @ scores).scatter_add_(1, graph.texts, text_weights)
        return scores


def _both_ways(ends: Tensor, weights: Tensor) -> Links:
    """A + Aᵀ, where row i of A has `weights[i]` in the columns `ends[i]`."""
    starts = torch.arange(len(ends), device=ends.device)[:, None].expand_as(ends)
    rows, columns = torch.cat([starts, ends]), torch.cat([ends, starts])
    return Links.of(len(ends), rows, columns, weights.repeat(2, 1))


def _totals(ends: Tensor, weights: Tensor, count: int) -> Tensor:
    """The weight that arrives at each of `count` nodes."""
    return weights.new_zeros(count).scatter_add_(0, ends.flatten(), weights.flatten())


ECALP = declare(Ecalp, EcalpOptions, EVERY_STEPWISE_CAN)
