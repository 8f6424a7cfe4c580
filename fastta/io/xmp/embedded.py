"""What a photo says about itself. Photo programs stop reading that once it has a sidecar."""

from contextlib import suppress
from pathlib import Path
from typing import cast

from PIL import IptcImagePlugin
from PIL.ImageFile import ImageFile

from fastta.io.images import png, read_content
from fastta.io.images.reading import identify
from fastta.io.xmp.keywords import ADDED_BY, HIERARCHIES, SUBJECT
from fastta.io.xmp.packet import Packet

IPTC_KEYWORDS = (2, 25)


def embedded_packet(photo: Path) -> Packet:
    """The photo's own XMP, or else a blank packet, with any IPTC keywords that it lacks."""
    content, packet = png.without_notes(read_content(photo)), Packet()
    # Each decoder fails in ways of its own, and what is damaged was never shown to the user.
    with suppress(Exception):
        packet = Packet(identify(content).info["xmp"].rstrip(b"\0"))
    with suppress(Exception):
        if not packet.has(SUBJECT):
            for keyword in _iptc_keywords(content):
                packet.add(SUBJECT, keyword)
    return packet


def inherit_keywords(packet: Packet, photo: Path) -> None:
    """A sidecar's first keyword would hide the photo's own, so those come first."""
    listings = [SUBJECT, *HIERARCHIES]
    if not any(map(packet.has, [*listings, *ADDED_BY.values()])):
        embedded = embedded_packet(photo)
        for listing in listings:
            for text in embedded.texts(listing):
                packet.add(listing, text)


def _iptc_keywords(content: bytes) -> list[str]:
    fields = IptcImagePlugin.getiptcinfo(cast(ImageFile, identify(content))) or {}
    found = fields.get(IPTC_KEYWORDS, [])
    keywords = found if isinstance(found, list) else [found]
    try:
        return [keyword.decode() for keyword in keywords]
    except UnicodeDecodeError:  # IPTC's older default
        return [keyword.decode("cp1252") for keyword in keywords]
