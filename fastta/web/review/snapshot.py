"""All the labels at one moment, which the page can read while the next ones are computed."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, Literal

import torch

from fastta.core.labels import NO_CLASS
from fastta.io.labels import Labels
from fastta.jobs.folder.audit import UNREADABLE, model_labels
from fastta.jobs.folder.labelled import Labelled

Json = dict[str, Any]
Group = Literal["class", "none", "check", "yours"]

QUESTIONS = 10  # kept ready, for answers that come faster than the labels follow
NUMBER_KEYS = 9
CHOICES = 5  # where the classes outnumber the keys
CHANGED_SHOWN = 4


class Snapshot:
    def __init__(
        self, labelled: Labelled, given: Labels, names: Sequence[str], skipped: Iterable[int]
    ) -> None:
        self._answers, self._names, self._classes = given.answers, names, given.classes.names
        logits = labelled.collection.logits
        self._probabilities = logits.softmax(1).cpu()
        self._confidence = self._probabilities.amax(1)
        self._labels = model_labels(labelled.collection, logits)
        readable = self._labels != UNREADABLE
        for index, label in labelled.audit.answers.items():
            self._labels[index] = label if readable[index] else UNREADABLE
        self._yours = torch.zeros_like(readable)
        self._yours[list(self._answers)] = True
        self._yours &= readable
        self._to_check = labelled.to_check.cpu()

        suggested = labelled.suggest(QUESTIONS, exclude=skipped)
        self.summary: Json = {
            **self._counts(),
            "questions": [self.photo(index) for index in suggested],
            "audit": [self.photo(index, blind=True) for index in labelled.audit.sample(QUESTIONS)],
            "accuracy": asdict(labelled.audit.accuracy),
        }

    def _counts(self) -> Json:
        counts = torch.bincount(self._labels - UNREADABLE, minlength=len(self._classes) + 2)
        unreadable, no_class, *sizes = counts.tolist()
        by_name = dict.fromkeys(self._classes, 0)
        for name, size in zip(self._classes, sizes, strict=True):  # ImageNet repeats two names
            by_name[name] += size
        return {
            "classes": [{"name": name, "count": count} for name, count in by_name.items()],
            "no_class": no_class,
            "unreadable": unreadable,
            "to_check": int(self._to_check.sum()),
        }

    def tiles(self, indices: Sequence[int]) -> list[Json]:
        columns = (self._labels, self._confidence.nan_to_num(), self._to_check)
        return [
            {
                "id": index,
                "name": self._names[index],
                "label": self._classes[label] if label >= 0 else None,
                "by": self._labelled_by(index),
                "confidence": round(confidence, 4),
                "check": check,
            }
            for index, label, confidence, check in zip(
                indices, *(column[list(indices)].tolist() for column in columns), strict=True
            )
        ]

    def photo(self, index: int, *, blind: bool = False) -> Json:
        """With `blind`, the choices come in the list's order and do not show the model's guess."""
        return self.tiles([index])[0] | {"choices": self.choices([index], blind=blind)}

    def choices(self, indices: Sequence[int], *, blind: bool = False) -> list[Json]:
        shares = self._probabilities[list(indices)].nan_to_num().mean(0)
        count = len(shares) if len(shares) <= NUMBER_KEYS else CHOICES
        likeliest = shares.argsort(descending=True, stable=True)[:count].tolist()
        if blind:
            return [{"label": self._classes[c]} for c in sorted(likeliest)]
        return [{"label": self._classes[c], "probability": float(shares[c])} for c in likeliest]

    def group(self, kind: Group, label: str) -> list[Json]:
        """Least sure first, and the user's own labels last, by class."""
        named = [at for at, name in enumerate(self._classes) if name == label]
        members = {
            "class": torch.isin(self._labels, torch.tensor(named, dtype=torch.int64)),
            "none": self._labels == NO_CLASS,
            "check": self._to_check,
            "yours": self._yours,
        }[kind].nonzero()[:, 0]
        sureness = torch.where(self._yours, self._labels + 3, self._confidence)
        return self.tiles(members[sureness[members].argsort(stable=True)].tolist())

    def effect_since(self, earlier: "Snapshot") -> Json | None:
        """What the answers since `earlier` did to other photos, or None if there were none."""
        now, before = self._answers, earlier._answers
        touched = [i for i in now.keys() | before.keys() if now.get(i) != before.get(i)]
        spread = [i for i in touched if not (now.get(i) or before[i]).audit]
        is_renamed = not set(earlier._classes) <= set(self._classes)
        if not spread or is_renamed:
            return None
        differs = self._labels != earlier._labels
        differs[touched] = False
        changed = differs.nonzero()[:, 0]
        surest = changed[self._confidence[changed].argsort(descending=True)[:CHANGED_SHOWN]]
        return {
            "answers": len(spread),
            "undone": not any(index in now for index in spread),
            "label": now[spread[0]].label if spread[0] in now else None,
            "changed": len(changed),
            "photos": self.tiles(surest.tolist()),
        }

    def _labelled_by(self, index: int) -> str:
        answer = self._answers.get(index)
        return "model" if answer is None else "audit" if answer.audit else "user"
