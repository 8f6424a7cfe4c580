"""The joint method, for fit_settings.py: folders with no labels, and the ways that users teach."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import torch
from joint import draw
from teaching import Folder, answer_suggestions, bad_names, half_listed
from torch import Tensor

from fastta import Collection
from fastta.io.features import Features
from fastta.methods.joint.settings import JointSettings
from fitting import Trial

DEFAULTS = JointSettings()

PARTS = {
    "whitening": {"whitening_ridge": 1e4},
    "degree floor": {"degree_floor": 0.0},
    "less sway among few classmates": {"half_weight_classmates": 1e-6},
    "fewer votes under a sure model": {"full_doubt": 1e-9},
    "text shift": {"text_shift": 0.0},
    "text stretch": {"text_stretch": 0.0},
    "soft beliefs": {"softness": 1.0},
    "class means": {"mean_weight": 0.0},
    "tightness offset": {"tightness_offset": 0.0},
    "votes": {"vote_weight": 0.0},
    "evening out sizes": {"even_power": 1e4},
    "believing sizes": {"size_belief": 0.0},
    "gap shrinkage": {"gap_shrinkage": 0.0},
    "profiles": {"profile_steps": 0},
    "regression": {"regression_weight": 0.0},
    "its growth with the labels": {"regression_growth": 1.0},
    "trust in the list": {"trust_prior": 1e6},
    "trust in single names": {"class_slope_prior": 1e6},
    "counts of labels": {"count_weight": 0.0},
    "labels overrule the fit": {"full_overruling": 1e9},
    "more than one round with labels": {"taught_rounds": 1},
    "labels weigh more in means": {"label_members": 1.0},
    "pull to the names' sizes": {"size_pull": 0.0},
    "oddness": {"oddness_weight": 0.0},
    "spoilt photos": {"spoilt_chance": 0.0},
    "questions for their own sake": {"own_worth": 0.0},
    "curiosity": {"curiosity": 1e-6, "distrust_curiosity": 0.0},
}

UNTAUGHT_DRAWS = {
    "a fifth of the classes": "subset",
    "long tail": "long-tailed",
    "64 images": "first:64",
    "one class": "dominated",
}
_FIELDS = [field.name for field in dataclasses.fields(JointSettings)]
# The fields before this one decide the costly results that labels do not change.
_UNTAUGHT_FIELDS = _FIELDS[: _FIELDS.index("label_noise")]

Teacher = Callable[[Collection, Tensor], None]


def teach_nothing(collection: Collection, truth: Tensor) -> None:
    pass


def teach_random(count: int, collection: Collection, truth: Tensor) -> None:
    collection.teach(range(count), truth[:count])


def teach_corrections(collection: Collection, truth: Tensor) -> None:
    wrong = (collection.logits.argmax(1) != truth).nonzero()[:10, 0]
    collection.teach(wrong, truth[wrong])


def teach_one_spoilt(collection: Collection, truth: Tensor) -> None:
    collection.teach(0, None)


def runner(folder: Folder) -> Callable[[Teacher, JointSettings], tuple[Tensor, Tensor]]:
    """Runs on one folder share its fit without labels, while the settings allow that."""

    @lru_cache(maxsize=2)
    def collection_for(*values: float) -> Collection:
        settings = JointSettings(**dict(zip(_UNTAUGHT_FIELDS, values, strict=True)))
        kind = type("Collection", (Collection,), {"_settings": settings})
        return kind(folder.image, folder.text, aux=folder.aux, logit_scale=folder.logit_scale)

    def run(teacher: Teacher, settings: JointSettings) -> tuple[Tensor, Tensor]:
        collection = collection_for(*(getattr(settings, name) for name in _UNTAUGHT_FIELDS))
        collection._names.settings = settings
        collection.forget(collection.taught)
        teacher(collection, folder.label)
        chances = collection._answers.chances()[collection._points.of_image]
        taught = torch.tensor(list(collection.taught), dtype=torch.int64)
        truth = folder.label % chances.shape[1]  # no class is the last column
        chances[taught] = torch.eye(chances.shape[1])[truth[taught]]  # these count as right
        return chances.log(), truth

    return run


def trials(sets: dict[str, Features], seed: int) -> Iterator[Trial]:
    suggested = partial(answer_suggestions, rounds=3)
    for name, data in sets.items():
        folder = Folder.of(data).draw(seed)
        run, texts = runner(folder), bad_names(folder.text, seed)
        yield Trial(name, "no labels", partial(run, teach_nothing))
        for case, kind in UNTAUGHT_DRAWS.items():
            part = folder.part(draw(kind, folder.label, seed))
            yield Trial(name, case, partial(runner(part), teach_nothing))

        for count in (10, 30, 300):
            yield Trial(name, f"{count} random", partial(run, partial(teach_random, count)))
        yield Trial(name, "30 suggested", partial(run, suggested))
        yield Trial(name, "10 corrections", partial(run, teach_corrections))
        yield Trial(name, "a spoilt photo", partial(run, teach_one_spoilt))
        yield Trial(name, "half unlisted", partial(runner(half_listed(folder, seed)), suggested))
        for case, kind in (("shuffled names", "shuffled"), ("a useless name", "one random")):
            misnamed = runner(dataclasses.replace(folder, text=texts[kind]))
            yield Trial(name, case, partial(misnamed, partial(teach_random, 30)))
