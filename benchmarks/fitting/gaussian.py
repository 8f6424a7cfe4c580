"""GaussianCache, for fit_settings.py. A case is a feed without aux, or a lesson with any."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from torch import Tensor

from fastta import GaussianCache
from fastta.evaluation.streams import REPEATS
from fastta.io.features import Features
from fastta.methods.gaussian.settings import GaussianSettings
from fitting import Trial
from fitting.feeds import FEEDS, feed
from fitting.lessons import LESSONS, lesson

DEFAULTS = GaussianSettings()
NEVER = 1e6
PARTS = {
    "discriminant": {"gain": 0, "temperature_growth": 0},
    "new labels from the means": {"relabel_gain": 0},
    "new labels from the neighbours": {"vote_gain": 0},
    "less weight for strays": {"stray_gap": NEVER},
    "names that follow groups": {"cluster_relief": 0},
    "size of a class": {"size_belief": 0},
    "early ridge": {"early_ridge": 0},
    "least variance": {"least_variance": 1 / NEVER},
    "threshold": {"threshold": 0},
    "noise floor": {"label_noise": 0},
    "mistake floor": {"most_mistakes": 0},
    "temperature": {"temperature_growth": 0},
    "off under one class": {"dominated": NEVER},
    "doubt": {"novelty_rate": 0},
    "sharper labels": {"label_sharpness": 1},
    "one scene counts once": {"same_scene": 1, "scene_share": 0},
    "wider scenes": {"scene_share": 0},
    "self-agreement": {"self_agreement": 0},
    "classes out of play": {"fading_power": 0},
    "names that suit every image": {"text_shift": 0},
    "bias": {"bias_rate": 0},
    "not on uneven classes": {"uneven": NEVER},
    "bias memory": {"bias_memory": 0},
    "bias limit": {"largest_bias": NEVER},
    "prior": {"belief_slope": 0},
    "fast forecast": {"fast_memory": DEFAULTS.slow_memory},
    "prior's cap": {"enough_share": NEVER},
    "correction": {"example_gain": 0, "distrust_gain": 0},
    "less correction under few classes": {"least_gain_share": 1},
    "single bad names": {"misnamed_share": 1 / NEVER**5},
    "handicap of bad names": {"misnamed_handicap": 0},
    "trust under few classes": {"trust_prior": 0},
    "whitened likeness": {"whitened_share": 0},
    "shared likeness": {"shared_likeness": 0},
    "sharpness": {"sharpness_prior": NEVER},
}
# Without repeats, many of these would end before the first refit.
SHORT_FEEDS = ("one-class", "dominant", "pair", "classes", "one-then-all")


def trials(sets: dict[str, Features], seed: int) -> Iterator[Trial]:
    plain = {name: dataclasses.replace(data, aux=None) for name, data in sets.items()}
    for name, data in plain.items():
        alike = [other for other in plain.values() if other.text.shape[1] == data.text.shape[1]]
        other = alike[[id(each) for each in alike].index(id(data)) - 1]
        for kind in [*FEEDS, "near-copies:0.97"]:
            if kind != "domains" or other is not data:
                stream = feed(kind + REPEATS * (kind in SHORT_FEEDS), data, other, seed)
                yield Trial(name, kind, partial(run, stream))
        for kind in LESSONS:
            examples, stream = lesson(kind, sets[name], seed)
            yield Trial(name, kind, partial(run, stream, examples=examples))


def run(
    stream: Features, settings: GaussianSettings = DEFAULTS, examples: Features | None = None
) -> tuple[Tensor, Tensor]:
    tried = type("Tried", (GaussianCache,), {"_SETTINGS": settings})
    aux_dim = None if stream.aux is None else stream.aux.shape[1]
    cache = tried(stream.text, logit_scale=stream.logit_scale, aux_dim=aux_dim)
    if examples is not None:
        cache.teach(examples.image, examples.label, aux=examples.aux)
    return cache.step(stream.image, aux=stream.aux), stream.label
