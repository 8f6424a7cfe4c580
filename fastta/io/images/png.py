"""PNGs without their notes: Pillow refuses long ones, and unpacking them could fill the memory."""

import io
import re
import zlib
from contextlib import suppress

from PIL.PngImagePlugin import PngStream, putchunk

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHUNK = re.compile(rb"(?P<length>....)(?P<kind>\w{4})(?P<title>[^\0]{0,79})", re.DOTALL)
# For each kind of note, what stands between its title and its text.
NOTES = {
    b"tEXt": re.compile(rb"\0(?P<is_packed>)"),
    b"zTXt": re.compile(rb"\0(?P<is_packed>\0)"),
    b"iTXt": re.compile(rb"\0(?:\0.|(?P<is_packed>[^\0]\0))[^\0]*\0[^\0]*\0", re.DOTALL),
}
ORIENTATIONS = (b"exif", b"Raw profile type exif", b"XML:com.adobe.xmp")
PROFILE, EXIF, PIXELS = b"iCCP", b"eXIf", b"IDAT"
LONGEST_NOTE = 16 << 20  # bytes. Pillow takes four times as many in all.


def without_notes(content: bytes) -> bytes:
    """Keeps the first of each kind that can change the picture, and puts it before the pixels.

    A file of another format is returned as it is.
    """
    if not content.startswith(SIGNATURE):
        return content
    head, rest, start = io.BytesIO(), io.BytesIO(), len(SIGNATURE)
    wanted = {PROFILE, *ORIENTATIONS}
    while chunk := CHUNK.match(content, start):
        kind, length = chunk["kind"], int.from_bytes(chunk["length"], "big")
        whole = content[start : start + length + 12]
        start += len(whole)
        if kind != PROFILE and kind not in NOTES:
            is_late = kind == PIXELS or (rest.tell() and kind != EXIF)
            (rest if is_late else head).write(whole)
        elif (name := kind if kind == PROFILE else chunk["title"]) in wanted:
            wanted.remove(name)
            with suppress(ValueError, zlib.error):
                head.write(_checked_profile(whole) if kind == PROFILE else _unpacked(name, whole))
    return b"".join([SIGNATURE, head.getbuffer(), rest.getbuffer()])


def _checked_profile(chunk: bytes) -> bytes:
    PngStream(io.BytesIO(chunk[8:])).call(PROFILE, 0, len(chunk) - 12)
    return chunk


def _unpacked(title: bytes, chunk: bytes) -> bytes:
    """A note as plain text, since Pillow unpacks no more than 1 MiB."""
    kind, body = chunk[4:8], chunk[8 + len(title) : -4]
    if not (form := NOTES[kind].match(body)):
        raise ValueError("the note is damaged")
    text = body[form.end() :]
    if form["is_packed"]:
        text = zlib.decompressobj().decompress(text, LONGEST_NOTE)
    kind, gap = (kind, bytes(5)) if kind == b"iTXt" else (b"tEXt", bytes(1))
    putchunk(note := io.BytesIO(), kind, title, gap, text[:LONGEST_NOTE])
    return note.getvalue()
