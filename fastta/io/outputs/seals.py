"""A checksum inside a file, which shows that fastta wrote it and that nobody has changed it."""

import hashlib
import re
from pathlib import Path

BLANK_SEAL = f"fastta-sha256:{'0' * 64}"  # goes wherever the file's format has room for a remark
_SEAL = re.compile(rb"fastta-sha256:[0-9a-f]{64}")


def sealed(content: bytes) -> bytes:
    """`content` with its seals filled in."""
    digest = hashlib.sha256(_SEAL.sub(BLANK_SEAL.encode(), content)).hexdigest()
    return _SEAL.sub(f"fastta-sha256:{digest}".encode(), content)


def unless_sealed(path: Path) -> str | None:
    """The loss check for sealed files."""
    content = path.read_bytes()
    if not _SEAL.search(content):
        return "was not written by fastta 0.3 or later"
    return None if sealed(content) == content else "has been changed since fastta wrote it"
