"""NumPy's .npz files, without trust in the sizes that their headers claim."""

import math
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from tokenize import TokenError
from typing import IO, BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

ARRAY_NAME = re.compile(r"[^/]+\.npy")
ALWAYS_UNPACKED_BYTES = 64 << 20
MOST_COMPRESSION = 100  # real features hardly compress
_DAMAGE = (RuntimeError, TokenError, SyntaxError, OverflowError, EOFError, zlib.error)


class Archive(Mapping[str, np.ndarray]):
    """Checks every header at once, and reads an array only when it is asked for."""

    def __init__(self, file: BinaryIO) -> None:
        self._most_bytes = max(ALWAYS_UNPACKED_BYTES, MOST_COMPRESSION * file.seek(0, os.SEEK_END))
        self._zip = ZipFile(file)
        arrays = (info for info in self._zip.infolist() if ARRAY_NAME.fullmatch(info.filename))
        self._members = {info.filename.removesuffix(".npy"): info for info in arrays}
        for name in self._members:
            self._check_header(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __getitem__(self, name: str) -> np.ndarray:
        info = self._members[name]
        if info.file_size > self._most_bytes:
            raise ValueError(
                f"`{name}` unpacks to {info.file_size:,} bytes, past the limit of "
                f"{MOST_COMPRESSION} times the file's size: save it without compression"
            )
        with self._opened(name) as member:
            return npy.read_array(member)

    def _check_header(self, name: str) -> None:
        with self._opened(name) as member:
            is_first = npy.read_magic(member) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read_header(member)
        items, size = math.prod(shape), self._members[name].file_size
        if items * max(dtype.itemsize, 1) > size and not dtype.hasobject:
            raise ValueError(f"`{name}` claims {items:,} items in {size:,} bytes")

    @contextmanager
    def _opened(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._zip.open(self._members[name]) as member:
                yield member
        except _DAMAGE as error:
            raise ValueError(f"`{name}` is encrypted or damaged: {error}") from None
