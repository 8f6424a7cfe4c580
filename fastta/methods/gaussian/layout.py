"""The tensors of a GaussianCache, under the names that saved files and the kernels know."""

import torch

from fastta.methods.cache.layout import slot_fields
from fastta.methods.gaussian.settings import LONGEST_INTERVAL, GaussianOptions, GaussianSettings
from fastta.state.layout import Field, Layout

INVERSE_TEMPERATURE = "head.cooling"
RECENT = "young"


def layout_of(
    classes: int, dim: int, options: GaussianOptions, settings: GaussianSettings
) -> Layout:
    width = dim + options.aux_width
    layout = {
        **slot_fields("slots", classes, options.capacity, dim),
        "pending": Field((LONGEST_INTERVAL, width), class_axis=None, bounds=(-2, 2)),
        "added": Field((LONGEST_INTERVAL, classes), class_axis=1),
        "head.directions": Field((classes, width)),
        "head.offsets": Field((classes,)),
        INVERSE_TEMPERATURE: Field((), empty=1, class_axis=None, bounds=(0, 1)),
        "head.bias": Field((classes,)),
        "head.novelty": Field((classes,)),
        "head.in_play": Field((), empty=1, class_axis=None, bounds=(0, 1)),
        "head.follow": Field((), class_axis=None, bounds=(0, 10)),
        "head.same_scene": Field((), empty=settings.same_scene, class_axis=None, bounds=(0, 1)),
        "trend.slow": Field((classes,), empty=1, bounds=(0, 1e7)),
        "trend.fast": Field((classes,), empty=1, bounds=(0, 1e7)),
        "trend.weights": Field((2,), class_axis=None, bounds=(0, 1)),
        "trend.foresight": Field((), empty=1, class_axis=None, bounds=(0, 1e7)),
        "trend.count": Field((), class_axis=None, bounds=(0, 1e7)),
        "trend.anchor": Field((dim,), class_axis=None, bounds=(-2, 2)),
    }
    wide, positive = torch.float64, (0, 1e30)
    for group in groups_of_sums(options):
        layout |= {
            f"{group}.seen": Field((), wide, class_axis=None, bounds=positive),
            f"{group}.features": Field((width,), wide, class_axis=None),
            f"{group}.squares": Field((width, width), wide, class_axis=None),
            f"{group}.shares": Field((classes,), wide, bounds=positive),
            f"{group}.reach": Field((classes,), wide, bounds=positive),
            f"{group}.counts": Field((classes,), wide, bounds=positive),
            f"{group}.by_class": Field((classes, width), wide),
        }
    return layout


def groups_of_sums(options: GaussianOptions) -> list[str]:
    return ["sums"] if options.max_age is None else ["sums", RECENT]
