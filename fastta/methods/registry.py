"""The built-in methods, by name. The command's help lists them, so nothing here imports torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Preset:
    contract: str | None  # "module:NAME" in this package, or None where the prompts alone predict
    views: Mapping[str, Any] = field(default_factory=dict)  # what differs from ViewOptions
    tuning: Mapping[str, Any] | None = None  # what differs from TuningOptions; None for no tuning
    adjustable: Sequence[str] = ()  # those of the TuningOptions that a user may set
    untuned: str | None = None  # the method that is left of it where there are no images
    values_of: str | None = None  # the method whose published values for a data set it shares
    warning: str | None = None


_PROMPT = ("prompt", "context")
_STEP = (*_PROMPT, "lr", "episodic", "keep", "pool")
_RTA_STEP = (*_STEP, "loss", "fusion", "evidence", "strength", "logit_scale")
_TPT = {"loss": "entropy", "pool": False}

PRESETS = {
    "rose": Preset("rose.cache:ROSE"),
    "rose-paper": Preset("rose.cache:ROSE_PAPER"),
    "rta": Preset(
        "rta.cache:RTA",
        {"views": 16},
        tuning={"keep": 0.25, "pool": "near"},
        adjustable=_RTA_STEP,
        untuned="rta-cache",
    ),
    "rta-paper": Preset(
        "rta.cache:RTA_PAPER",
        {"views": 64, "augmix": True},
        tuning={"keep": 0.9, "fusion": "dst", "evidence": "cosine", "pool": False},
        adjustable=_RTA_STEP,
        untuned="rta-cache-paper",
        warning="rta-paper follows the paper's text, and its cache is far below zero-shot on "
        "real CLIP features: for accuracy, use rta",
    ),
    "tda": Preset("tda.cache:TDA"),
    "gaussian": Preset("gaussian.cache:GAUSSIAN"),
    "tpt": Preset(None, {"views": 64}, _TPT, _STEP),
    "c-tpt": Preset(None, {"views": 64}, _TPT | {"dispersion": 50}, (*_STEP, "dispersion")),
    "mta": Preset(None, {"views": 64}, {"lr": 0, "pool": "mode"}, _PROMPT),
    "zero-shot": Preset(None),
    "rta-cache": Preset("rta.cache:RTA", values_of="rta"),
    "rta-cache-paper": Preset("rta.cache:RTA_PAPER", values_of="rta-paper"),
    "dota": Preset("baselines.dota:DOTA"),
    "onzeta": Preset("baselines.onzeta:ONZETA"),
    "bca": Preset("baselines.bca:BCA"),
    "ecalp": Preset("baselines.ecalp:ECALP"),
    "adapt": Preset("baselines.adapt:ADAPT"),
    "joint": Preset("joint.method:JOINT"),
    "transclip": Preset("baselines.transductive:TRANSCLIP"),
    "stata": Preset("baselines.transductive:STATA"),
    "adapt-transductive": Preset("baselines.adapt:TRANSDUCTIVE_ADAPT", values_of="adapt"),
}
