"""Which keywords a run may add to a sidecar, and which it may remove.

The sidecar itself lists those that fastta added, so the record moves with the photo. If another
program drops the record, they all count as the user's.
"""

from collections.abc import Collection, Container, Sequence
from typing import Literal

from fastta.io.classes import class_key
from fastta.io.xmp.packet import Packet, Property

Job = Literal["tag", "label"]

SUBJECT = Property("dc", "http://purl.org/dc/elements/1.1/", "subject")
LIGHTROOM = Property("lr", "http://ns.adobe.com/lightroom/1.0/", "hierarchicalSubject")
DIGIKAM = Property("digiKam", "http://www.digikam.org/ns/1.0/", "TagsList")
# Lists of keywords with their parents, as in Animals|dog, and what parts the levels in each.
HIERARCHIES = {LIGHTROOM: "|", DIGIKAM: "/"}
ADDED_BY: dict[Job, Property] = {
    "tag": Property("fastta", "urn:fastta:xmp:1.0/", "AddedByTag"),
    "label": Property("fastta", "urn:fastta:xmp:1.0/", "AddedByLabel"),
}


class Keywords:
    """One job's view of a packet's keywords."""

    def __init__(self, packet: Packet, job: Job) -> None:
        self._packet, self._record = packet, ADDED_BY[job]
        others = (packet.texts(record) for name, record in ADDED_BY.items() if name != job)
        self._shared = {class_key(text): text for texts in others for text in texts}
        self.has_changed = False

    def update(self, wanted: Sequence[str], removable: Container[str]) -> list[str]:
        """Add `wanted`, and remove this job's other keywords whose `class_key` is `removable`.

        Returns those of `wanted` that the user has deleted since. They are not added again.
        """
        ours = {class_key(text): text for text in self._packet.texts(self._record)}
        names = {class_key(name): name for name in wanted}
        for key, text in ours.items():
            if key in removable and key not in names:
                self._withdraw(text)
        there = self._keys_in([SUBJECT, *HIERARCHIES])
        for key, name in names.items():
            if key in self._shared and key not in ours:
                self._note(self._shared[key])
            elif key not in ours and key not in there:
                self._add(name)
        return [name for key, name in names.items() if key in ours and key not in there]

    def _add(self, name: str) -> None:
        """Immich reads only the hierarchies, and other programs prefer them to the plain list."""
        packet = self._packet
        hierarchies = list(filter(packet.has, HIERARCHIES))
        if not hierarchies:
            hierarchies = [LIGHTROOM]
            for text in packet.texts(SUBJECT):  # or the new list would hide them
                packet.add(LIGHTROOM, text)
        for listing in (SUBJECT, *hierarchies):
            packet.add(listing, name)
        self._note(name)

    def _note(self, text: str) -> None:
        self._packet.add(self._record, text)
        self.has_changed = True

    def _withdraw(self, text: str) -> None:
        self._packet.remove(self._record, text)
        self.has_changed = True
        if class_key(text) in self._shared:
            return
        for listing in HIERARCHIES:
            self._packet.remove(listing, text)
        if class_key(text) not in self._keys_in(HIERARCHIES):  # else the user has filed it
            self._packet.remove(SUBJECT, text)

    def _keys_in(self, listings: Collection[Property]) -> set[str]:
        """The `class_key` of each keyword, and of each level of one in a hierarchy."""
        names = []
        for listing in listings:
            for text in self._packet.texts(listing):
                levels = text.split(HIERARCHIES[listing]) if listing in HIERARCHIES else []
                names += [text, *levels]
        return set(map(class_key, names))
