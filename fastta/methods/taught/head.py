"""The head of a taught classifier: kernel ridge regression, blended with the names' logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, pad

from fastta.methods.taught.settings import SETTINGS

_BLOCK = 4096
_JITTER = 1e-3  # near-copies make the anchors' likenesses singular


@dataclass(frozen=True)
class Projection:
    """From one model's features to its part of the embedding."""

    mean: Tensor
    directions: Tensor
    share: Tensor  # of the embedding's squared length


@dataclass(frozen=True)
class Regression:
    """What every head has learned from a folder. Heads use only operations that ONNX has."""

    projections: list[Projection]
    anchors: Tensor  # (M, width): the remembered images' embedding
    weights: Tensor  # (M, K)

    def learned(self, spaces: Sequence[Tensor]) -> Tensor:
        return likeness(embed(self.projections, spaces), self.anchors) @ self.weights


@dataclass(frozen=True)
class Head(Regression):
    """Its K columns are the classes, and then "no class" if that was learned."""

    text: Tensor  # (K, d): gives the text model's logits from the first model's features
    text_weight: Tensor  # (): of those logits
    priors: Tensor  # (K,): the weight of their probabilities, for classes with few images or none
    offsets: Tensor  # (K,)

    def logits(self, spaces: Sequence[Tensor]) -> Tensor:
        named = spaces[0] @ self.text.T
        by_name = self.text_weight * named + self.priors * named.softmax(1)
        return self.learned(spaces) + by_name + self.offsets


def embed(projections: Sequence[Projection], spaces: Sequence[Tensor]) -> Tensor:
    pairs = zip(projections, spaces, strict=True)
    return torch.cat(
        [normalize((x - p.mean) @ p.directions.T) * p.share.sqrt() for p, x in pairs], 1
    )


def likeness(embedding: Tensor, anchors: Tensor) -> Tensor:
    """Its linear half sees whole classes, and its other half the images nearby."""
    cosines = embedding @ anchors.T
    return (cosines + torch.exp(SETTINGS.locality * (cosines - 1))) / 2 + 0.05


def fit_head(
    projections: list[Projection],
    spaces: Sequence[Tensor],
    remembered: int,
    targets: Tensor,
    is_answer: Tensor,
    text: Tensor,
) -> tuple[Head, Tensor]:
    """The head that gives the (N, K) `targets`, and each image's logits had it been left out.

    The first `remembered` images are the anchors. `text` (C, d) is scaled to give logits, and is
    zero for a model that has no text.
    """
    is_no_class = (torch.arange(targets.shape[1], device=text.device) == len(text)).to(text)
    text = pad(text - text.mean(0), (0, 0, 0, targets.shape[1] - len(text)))
    named = spaces[0] @ text.T
    favour = named.mean(0)  # part of it is the model's bias, which the blend can remove
    # A class that the folder hardly shows has only its name to go by, as far as names fit.
    trust = (named.argmax(1) == targets.argmax(1)).float().mean() * text.any()
    sizes = targets.sum(0)
    usual_size = sizes.square().sum() / sizes.sum()
    few = (SETTINGS.few_share * usual_size).clamp(min=SETTINGS.few_images)
    priors = SETTINGS.name_weight * trust * torch.exp(-sizes / few)
    prior = priors * named.softmax(1)

    embedding = embed(projections, spaces)
    anchors = embedding[:remembered].clone()
    noise = torch.where(is_answer, SETTINGS.answer_noise, SETTINGS.noise)
    weights, left_out = regress(embedding, anchors, targets - prior, noise)
    left_out += prior

    rows = slice(None, None, -(-len(targets) // SETTINGS.blend_rows))
    terms = torch.broadcast_tensors(left_out[rows], named[rows], favour, is_no_class)
    of_images, of_text, of_favour, of_no_class = _blend(torch.stack(terms, -1), targets[rows])
    offsets = of_favour * favour + of_no_class * is_no_class
    head = Head(
        projections, anchors, of_images * weights, text, of_text, of_images * priors, offsets
    )
    return head, of_images * left_out + of_text * named + offsets


def regress(
    embedding: Tensor, anchors: Tensor, targets: Tensor, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """The anchors' weights, by Nyström's method, and each row's estimate from the other rows.

    The time grows with the square of the anchors, so those that are only remembered for their
    answers get no weight. Their rows are fitted like any others.
    """
    needed = max(SETTINGS.fewest_remembered, SETTINGS.remembered_a_class * targets.shape[1])
    anchors, spare = anchors.tensor_split([needed])
    identity = torch.eye(len(anchors), device=anchors.device)
    root = torch.linalg.cholesky(likeness(anchors, anchors) + _JITTER * identity)
    to_basis = torch.linalg.solve_triangular(root, identity, upper=False).T
    blocks = [slice(start, start + _BLOCK) for start in range(0, len(embedding), _BLOCK)]

    def basis(rows: slice) -> Tensor:
        return likeness(embedding[rows], anchors) @ to_basis

    precision, moments = identity.clone(), targets.new_zeros(len(anchors), targets.shape[1])
    for rows in blocks:
        weighted = (values := basis(rows)) / noise[rows, None]
        precision += weighted.T @ values
        moments += weighted.T @ targets[rows]
    covariance = torch.cholesky_inverse(torch.linalg.cholesky(precision))
    coefficients, left_out = covariance @ moments, torch.empty_like(targets)
    for rows in blocks:
        values = basis(rows)
        own = ((values @ covariance * values).sum(1) / noise[rows]).clamp(max=0.999)[:, None]
        left_out[rows] = (values @ coefficients - own * targets[rows]) / (1 - own)
    return pad(to_basis @ coefficients, (0, 0, 0, len(spare))), left_out


def _blend(terms: Tensor, targets: Tensor) -> Tensor:
    """The weights of the terms (N, K, 4) whose sum, as logits, best gives the targets."""
    start = terms.new_tensor([5.0, 1.0, 0.0, 0.0])
    spread = terms.new_tensor([10.0, 0.5, 0.5, 5.0])
    steps = torch.zeros_like(start, requires_grad=True)
    optimiser = torch.optim.LBFGS([steps], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = cross_entropy(terms @ (start + spread * steps), targets)
        total = total + SETTINGS.blend_prior * steps.square().sum() / (2 * len(targets))
        total.backward()
        return total

    optimiser.step(loss)
    return start + spread * steps.detach()
