"""One method at work on a stream: the features of images' views in, scores out."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from torch import Tensor

from fastta import caches, ops
from fastta.caches import RtaCache
from fastta.caches.base import Cache
from fastta.caches.threshold import threshold_from
from fastta.core.options import check_number
from fastta.core.storage import Record, nested, unnested
from fastta.encoders import Encoder
from fastta.methods.prompts import Prompts
from fastta.methods.registry import Method, choose_method, option_names
from fastta.prediction import Scores
from fastta.sources.classes import ClassList


class Adapter:
    """All that a Classifier learns. `cache` is one of ours, a user's own, or None."""

    def __init__(self, encoder: Encoder, method: Method, prompts: Prompts, cache: Any) -> None:
        self.method, self.prompts, self.cache = method, prompts, cache
        self.position = 0  # images seen, unreadable ones included
        self._encoder = encoder
        self._min_similarity: float | None = None

    @property
    def min_similarity(self) -> float | None:
        return self.cache.min_similarity if isinstance(self.cache, Cache) else self._min_similarity

    @min_similarity.setter
    def min_similarity(self, value: float | None) -> None:
        checked = None if value is None else check_number("min_similarity", value, -1, 1)
        if isinstance(self.cache, Cache):
            self.cache.min_similarity = checked
        else:
            self._min_similarity = checked

    def step(self, views: Tensor, update: bool) -> Scores:
        """Score (B, V, d) features, as B steps in order."""
        features, tuned = self.prompts.reduce(views, update=update)
        cosines = self.prompts.cosines(features)
        similarity = cosines.amax(-1)
        rejected = similarity < (-math.inf if self.min_similarity is None else self.min_similarity)
        cosines = cosines if tuned is None else tuned

        uncertainty = None
        if isinstance(self.cache, RtaCache):
            logits = self.cache.step(features, cosines=tuned, update=update)
            options = {n: self.cache.options[n] for n in ("evidence", "strength", "logit_scale")}
            _, uncertainty = ops.opinions(cosines, **options)
        elif isinstance(self.cache, Cache):
            logits = self.cache.step(features, update=update)
        else:
            logits = self._encoder.logit_scale * cosines
            if self.cache is not None:
                self._step_users_cache(features, logits, ~rejected & similarity.isfinite(), update)
        return Scores(logits, similarity, rejected, uncertainty)

    def calibrate(self, features: Tensor, keep: float) -> float:
        threshold = threshold_from(self.prompts.cosines(features).amax(-1), keep)
        self.min_similarity = threshold
        return threshold

    def cache_method(self, name: str) -> Any:
        """The cache's method `name`, or an error that says why there is none."""
        if self.cache is None:
            raise ValueError(f"{self.method.name} keeps no cache, so it can't {name}: use rose")
        if not hasattr(self.cache, name):
            raise TypeError(f"{type(self.cache).__name__} has no method {name}")
        return getattr(self.cache, name)

    def set_classes(self, classes: ClassList, templates: Sequence[str]) -> None:
        old_classes, old_templates = self.prompts.classes, self.prompts.templates
        self.prompts.set_classes(classes, templates)
        if self.cache is not None:
            try:
                self.cache_method("set_classes")(self.prompts.text, classes.indices_in(old_classes))
            except Exception:
                self.prompts.set_classes(old_classes, old_templates)
                raise

    def reset(self) -> None:
        if self.cache is not None:
            self.cache_method("reset")()
        if self.prompts.tuner is not None:
            self.prompts.tuner.reset()
        self.position = 0

    def options(self) -> dict[str, Any]:
        """Every option's value, so that a saved file does not depend on the defaults."""
        values = {} if self.method.tuning is None else asdict(self.method.tuning)
        if isinstance(self.cache, Cache):
            values |= self.cache.options
        values |= asdict(self.method.views)
        return {name: values[name] for name in option_names(self.method.name)}

    def record(self) -> Record:
        classes = self.prompts.classes
        settings = {
            "method": self.method.name,
            "options": self.options(),
            "classes": classes.names,
            "descriptions": classes.descriptions,
            "templates": self.prompts.templates,
            "position": self.position,
            "min_similarity": self.min_similarity,
            "cache": None,
        }
        tensors: dict[str, Tensor] = {}
        if self.cache is not None:
            if not isinstance(self.cache, Cache):
                raise TypeError(f"only fastta's caches can be saved, not a {type(self.cache)}")
            cache = self.cache._record()
            settings["cache"] = {"kind": cache.kind, "settings": cache.settings}
            tensors |= nested("cache", cache.tensors)
        if self.prompts.tuner is not None:
            tensors |= nested("tuner", self.prompts.tuner.state_dict())
        return Record("classifier", settings, tensors)

    @classmethod
    def restore(cls, record: Record, encoder: Encoder, backend: str) -> "Adapter":
        saved = record.settings
        method = choose_method(saved["method"], saved["options"])
        classes = ClassList(tuple(saved["classes"]), tuple(map(tuple, saved["descriptions"])))
        # The tuner's state holds the context, so a CoOp checkpoint is not read again.
        tuning = method.tuning and replace(method.tuning, context=None)
        prompts = Prompts(encoder, classes, saved["templates"], tuning)
        if prompts.tuner is not None:
            prompts.tuner.load_state_dict(unnested("tuner", record.tensors))
        cache = None
        if saved["cache"] is not None:
            inner = Record(**saved["cache"], tensors=unnested("cache", record.tensors))
            cache = caches.restore(inner, encoder.device, backend)
        adapter = cls(encoder, method, prompts, cache)
        adapter.position, adapter.min_similarity = saved["position"], saved["min_similarity"]
        return adapter

    def _step_users_cache(
        self, features: Tensor, logits: Tensor, accepted: Tensor, update: bool
    ) -> None:
        """It may know nothing of thresholds, so it sees only the images that pass."""
        if bool(accepted.any()):
            keywords = {} if update else {"update": False}
            logits[accepted] = self.cache.step(features[accepted], **keywords).detach().to(logits)
