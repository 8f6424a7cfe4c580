"""A step on each of CUDA's routes, beside the one that csrc/cuda/route.h chooses."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import torch

from fastta.core import native
from speed import steps
from speed.clock import Contender, Row, check_agreement, race, with_ratios
from speed.workload import QUARTER_UNFILLED, Workload

DIM = 512
CHOSEN = "none"
ROUTES = {"cpu": [CHOSEN], "cuda": [CHOSEN, "block", "cluster", "grid"]}


def run(device: torch.device, class_counts: list[int]) -> Iterator[Row]:
    for classes, method in itertools.product(class_counts, ("rose", "rta")):
        workload = Workload(classes, DIM, device)
        state = workload.cache(method, QUARTER_UNFILLED).state_dict()
        features = workload.stream(steps.MOST_CALLS[device.type]).unbind()
        contenders = [_on_route(route, workload, method, state) for route in ROUTES[device.type]]
        expected, *others = (contender.call(features[0]) for contender in contenders)
        for contender, logits in zip(contenders[1:], others, strict=True):
            check_agreement(contender.name, expected, logits, steps.TOLERANCE[method])
        yield from with_ratios(race({"method": method, "C": classes}, contenders, features, device))


def _on_route(route: str, workload: Workload, method: str, state: dict) -> Contender:
    """Named for the route that it gets, since a card may lack the one asked for."""
    with native.forced_route(route):
        cache = workload.cache(method, QUARTER_UNFILLED)
        cache.load_state_dict(state)
    contender, out = steps.ours(cache), cache.text.new_empty(workload.classes)

    def restore() -> None:
        with native.forced_route(route):
            contender.restore()

    taken = cache._kernel.plan.route.name
    name = f"chosen: {taken}" if route == CHOSEN else taken
    return replace(contender, name=name, call=lambda f: cache.step(f, out=out), restore=restore)
