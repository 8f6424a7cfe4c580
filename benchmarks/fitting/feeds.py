"""The kinds of stream that a method is tried on."""

import dataclasses

import torch
from torch import Tensor

from fastta.core.tensors import unit
from fastta.evaluation.streams import stream_order
from fastta.io.features import Features

FEEDS = [
    "shuffled",
    "one-class",
    "dominant",
    "pair",
    "classes",
    "subset",
    "long-tailed",
    "sorted",
    "one-then-all",
    "switch",
    "domains",
    "near-copies",
]
COPIES, COPY_COSINE = 10, 0.99  # the frames of a burst, and the cosine between two


def feed(kind: str, data: Features, other: Features, seed: int) -> Features:
    """A stream of `eval --streams`, but for two kinds that an order of rows cannot give."""
    name, plus, repeats = kind.partition("+")
    if name == "domains":
        halves = (feed(f"first:1000{plus}{repeats}", half, half, seed) for half in (data, other))
        return one_after_the_other(*halves)
    if name.startswith("near-copies"):
        cosine = float(name.partition(":")[2] or COPY_COSINE)
        return in_bursts(feed(f"first:300{plus}{repeats}", data, data, seed), cosine, seed)
    rows = stream_order(kind, data.label, seed)
    aux = None if data.aux is None else unit(data.aux[rows]).float()
    image = unit(data.image[rows]).float()
    return Features(image, data.label[rows], data.text, aux=aux, logit_scale=data.logit_scale)


def one_after_the_other(first: Features, second: Features) -> Features:
    """Two data sets under the class list of both."""
    return dataclasses.replace(
        first,
        image=torch.cat([first.image, second.image]),
        label=torch.cat([first.label, second.label + len(first.text)]),
        text=torch.cat([first.text, second.text]),
        aux=None if first.aux is None else torch.cat([first.aux, second.aux]),
    )


def in_bursts(data: Features, cosine: float, seed: int) -> Features:
    generator = torch.Generator().manual_seed(seed)

    def frames(units: Tensor) -> Tensor:
        copies = units.repeat_interleave(COPIES, 0)
        noise = unit(torch.randn(copies.shape, generator=generator))
        return unit(copies + (1 / cosine - 1) ** 0.5 * noise)

    image, aux = frames(data.image), None if data.aux is None else frames(data.aux)
    return dataclasses.replace(
        data, image=image, label=data.label.repeat_interleave(COPIES), aux=aux
    )
