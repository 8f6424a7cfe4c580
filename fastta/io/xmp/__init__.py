"""Keywords in XMP sidecars, the files beside photos from which photo programs read them.

`sidecars` finds and writes the files, `keywords` decides what changes, and `packet` edits the XML.
"""

from fastta.io.xmp.sidecars import Change, Written, write_sidecars

__all__ = ["Change", "Written", "write_sidecars"]
