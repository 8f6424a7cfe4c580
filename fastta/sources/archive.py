"""NumPy's .npz files, without trust in the sizes that their headers claim."""

import math
import os
from collections.abc import Iterator, Mapping
from tokenize import TokenError
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

ALWAYS_UNPACKED_BYTES = 64 << 20
MOST_COMPRESSION = 100  # real features hardly compress


class Archive(Mapping[str, np.ndarray]):
    """Reads an array when it is asked for, so that the others may hold anything."""

    def __init__(self, file: BinaryIO) -> None:
        self._most_bytes = max(ALWAYS_UNPACKED_BYTES, MOST_COMPRESSION * file.seek(0, os.SEEK_END))
        self._zip = ZipFile(file)
        self._members = {info.filename.removesuffix(".npy"): info for info in self._zip.infolist()}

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
        try:
            with self._zip.open(info) as member:
                is_first = npy.read_magic(member) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                shape, _, dtype = read_header(member)
                items = math.prod(shape)
                if items * max(dtype.itemsize, 1) > info.file_size and not dtype.hasobject:
                    raise ValueError(f"`{name}` claims {items:,} items in {info.file_size:,} bytes")
                member.seek(0)
                return npy.read_array(member)
        except (RuntimeError, TokenError, SyntaxError, OverflowError) as error:
            raise ValueError(f"`{name}` is encrypted or damaged: {error}") from None
