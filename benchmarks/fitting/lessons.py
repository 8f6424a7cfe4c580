"""The ways in which a user teaches a stream: examples first, and then other images."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fastta.core.tensors import product, unit
from fastta.io.features import Features

POOL, LENGTH = 300, 700  # examples come from so many images, and so many others are the stream
LESSONS = ["30 random", "100 random", "20 mistakes", "two classes", "one bad name", "wrong names"]


class Lesson(NamedTuple):
    examples: Features
    stream: Features


def lesson(kind: str, data: Features, seed: int) -> Lesson:
    """`kind` is one of LESSONS, or any other number of random examples."""
    order = torch.from_numpy(np.random.RandomState(seed).permutation(len(data.label)))
    pool, text = order[:POOL], unit(data.text).float()
    labels, guesses = data.label[pool], product(data.image[pool].float(), text).argmax(1)
    if kind == "20 mistakes":
        rows = pool[guesses != labels][:20]
    elif kind == "two classes":  # three each of two that are mixed up
        mistake = int((guesses != labels).nonzero()[0])
        rows = torch.cat([pool[labels == c][:3] for c in (labels[mistake], guesses[mistake])])
    elif kind == "one bad name":  # five of a class whose name means nothing
        text[labels[0]] = _meaningless_name(text, seed)
        rows = pool[labels == labels[0]][:5]
    elif kind == "wrong names":  # each class has its neighbour's
        text, rows = text.roll(1, 0), pool[:100]
    else:
        rows = pool[: int(kind.removesuffix(" random"))]
    return Lesson(_part(data, rows, text), _part(data, order[POOL : POOL + LENGTH], text))


def _meaningless_name(text: Tensor, seed: int) -> Tensor:
    """What all the names share, and for the rest a random direction."""
    shared = text.mean(0)
    own = unit(torch.randn(len(shared), generator=torch.Generator().manual_seed(seed)))
    return unit(shared + (1 - shared.square().sum()).sqrt() * own)


def _part(data: Features, rows: Tensor, text: Tensor) -> Features:
    image, aux = unit(data.image[rows]).float(), data.aux
    aux = None if aux is None else unit(aux[rows]).float()
    return Features(image, data.label[rows], text, aux=aux, logit_scale=data.logit_scale)
