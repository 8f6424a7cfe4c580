"""JPEGs: decoded smaller where that will do, and whole even if the end marker is missing."""

import io
import re

import simplejpeg
from PIL import Image, JpegImagePlugin

from fastta.io.images.header import MAX_CAMERA_PIXELS, MAX_PIXELS, Header, checked_pixels

SIGNATURE = b"\xff\xd8\xff"
END = b"\xff\xd9"
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # the others occur within a scan
START_OF_SCAN = b"\xff\xda"
EXTRA_BYTES = re.compile(r"(\d+) extraneous bytes before marker 0x(d.)")
MOST_TRIMS = 4
ZEROS_KEPT = 64  # a scan may end in a few. More are what an interrupted download left unwritten


def open_jpeg(content: bytes, min_side: int | None) -> Header:
    image = JpegImagePlugin.jpeg_factory(io.BytesIO(content))
    stored = checked_pixels(image.size, MAX_CAMERA_PIXELS)
    mended = _with_end(content, len(image.getbands()))
    if mended:
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(mended))
    if stored > MAX_PIXELS:
        min_side = min(min_side or stored, min(image.size) // 2 or 1)
    if min_side:
        image.draft(None, (min_side, min_side))

    def decode() -> Image.Image:
        if mended:
            _check_whole(mended)
        return image

    # A progressive file's coefficients are held at full size, however small it is decoded.
    return Header(stored if image.info.get("progressive") else image.width * image.height, decode)


def _with_end(content: bytes, bands: int) -> bytes | None:
    """The file up to its last scan's end, with an end marker. None if it has one already.

    No decoder tells a progressive file that lacks this marker from one that lacks whole scans.
    """
    unsent = 64 * bands  # coefficients that no scan has given their last bit
    place = 2
    while (marker := MARKER.search(content, place)) and marker[0] != END and unsent > 0:
        place = marker.end() + int.from_bytes(content[marker.end() : marker.end() + 2], "big")
        if marker[0] == START_OF_SCAN and marker.end() + 2 < place <= len(content):
            first, last, bits = content[place - 3 : place]
            if not bits & 0xF:
                unsent -= content[marker.end() + 2] * (last - first + 1)
    if marker and marker[0] == END:
        return None
    if unsent > 0:
        raise EOFError("the file ends before its last scan")
    scans = content[: marker.start() if marker else None]
    return scans[: len(scans.rstrip(b"\0")) + ZEROS_KEPT] + END


def _check_whole(content: bytes) -> None:
    """Given an end marker, Pillow fills what is missing with grey. This decoder tells."""
    for _ in range(MOST_TRIMS):
        try:
            simplejpeg.decode_jpeg(content, min_height=1, min_width=1, strict=True)
            return
        except ValueError as error:
            # It stops at its first complaint, so drop what a phone appended and ask again.
            if not (extra := EXTRA_BYTES.search(str(error))):
                raise
            end = content.rindex(bytes.fromhex(f"ff{extra[2]}")) - int(extra[1])
            content = content[:end] + END
    raise EOFError("the last scan has no clear end")
