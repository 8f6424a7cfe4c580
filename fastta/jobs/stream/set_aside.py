"""What was learned of the classes that left the list, kept until their names come back."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from fastta.core.labels import renumbered
from fastta.io.classes import ClassList, class_key
from fastta.methods.adapter import Adapter
from fastta.state.records import nested

MOST_EARLIER = 2000  # classes, besides those of the latest change


@dataclass(frozen=True)
class AbsentClass:
    key: str  # its name's `class_key`
    images: list[str]  # the keys of those that were taught under it
    state: dict[str, Tensor]  # the cache's part of it


@dataclass
class SetAside:
    classes: list[AbsentClass] = field(default_factory=list)  # the latest to leave comes last

    def change_classes(
        self,
        adapter: Adapter,
        labelled: Mapping[str, int],
        old: ClassList,
        new: ClassList,
        text: Tensor,
    ) -> dict[str, int]:
        """Give the adapter the new classes, whose features are `text`. Returns their `labelled`."""
        previous, images = new.indices_in(old), defaultdict(list)
        for image, label in labelled.items():
            images[label].append(image)
        leaving = [
            AbsentClass(class_key(old.names[index]), images[index], adapter.state_of_class(index))
            for index in sorted(set(range(len(old.names))) - set(previous))
        ]
        adapter.set_classes(text, previous)

        labelled = renumbered(labelled, previous)
        returning = {}
        for index, absent in self._take(new, previous).items():
            unlabelled = [image for image in absent.images if image not in labelled]
            labelled |= dict.fromkeys(unlabelled, index)
            returning[index] = absent.state, len(absent.images) - len(unlabelled)
        adapter.bring_back(returning)
        self.classes = self.classes[-MOST_EARLIER:] + leaving
        return labelled

    def _take(self, new: ClassList, previous: Sequence[int | None]) -> dict[int, AbsentClass]:
        """Remove the classes that come back, and give them by their new index, the latest first."""
        added = defaultdict(list)
        for index, name in enumerate(new.names):
            if previous[index] is None:
                added[class_key(name)].append(index)
        taken, staying = {}, []
        for absent in reversed(self.classes):
            if added[absent.key]:
                taken[added[absent.key].pop()] = absent
            else:
                staying.append(absent)
        self.classes = staying[::-1]
        return taken

    def saved(self) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
        """What JSON can hold, and the tensors."""
        tensors: dict[str, Tensor] = {}
        for number, absent in enumerate(self.classes):
            tensors |= nested(str(number), absent.state)
        return [{"key": absent.key, "images": absent.images} for absent in self.classes], tensors

    @classmethod
    def read(cls, saved: Sequence[Mapping[str, Any]], tensors: Mapping[str, Tensor]) -> "SetAside":
        classes = [AbsentClass(**absent, state={}) for absent in saved]
        for name, tensor in tensors.items():
            number, _, part = name.partition(".")
            classes[int(number)].state[part] = tensor
        return cls(classes)
