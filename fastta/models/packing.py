"""Many prompts in a few dense rows, with their common beginnings stored once a row.

In a causal tower a token depends only on those before it. So padding can go, and prompts that
begin alike can share those tokens: a row holds a tree of tokens, each of which attends to its
ancestors. ImageNet's 77,000 padded tokens become about 4,200.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fastta.core.devices import in_bucket

# Longer rows repeat the shared beginning less often, but spend more on masked-out attention.
_ROW_LENGTH = 128


@dataclass(frozen=True)
class Packed:
    tokens: Tensor  # (rows, length)
    positions: Tensor  # (rows, length): each token's place in its prompts
    last_readers: Tensor  # (rows, length): the last slot of the row that attends to this one
    ends: Tensor  # (prompts,): the slot of each prompt's last token, counted through all rows

    def mask(self, dtype: torch.dtype) -> Tensor:
        """(rows, 1, length, length), to be added to the attention scores."""
        slots = torch.arange(self.tokens.shape[1], device=self.tokens.device)
        readers = slots[:, None]
        hidden = (readers < slots) | (readers > self.last_readers[:, None, None, :])
        return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)

    def in_bucket(self) -> "Packed":
        """The same prompts, in one of few numbers of rows."""
        rows = (self.tokens, self.positions, self.last_readers)
        tokens, positions, last_readers = map(in_bucket, rows)
        return Packed(tokens, positions, last_readers, self.ends)


def pack(prompts: Sequence[Sequence[int]], device: torch.device) -> Packed:
    """Each row begins with a whole prompt. Equal prompts end in the same slot."""
    capacity = max(_ROW_LENGTH, *map(len, prompts))
    rows: list[list[list[int]]] = [[]]  # a slot is [token, position, last reader]
    ends = [(0, 0)] * len(prompts)
    previous: Sequence[int] = ()
    path: list[int] = []  # the slots of the previous prompt's tokens

    # Sorted, the prompts walk their tree depth first, so a token's readers lie side by side.
    for index in sorted(range(len(prompts)), key=lambda index: list(prompts[index])):
        prompt = prompts[index]
        shared = _common_length(prompt, previous)
        if len(rows[-1]) + len(prompt) - shared > capacity:
            rows.append([])
            shared = 0
        row = rows[-1]
        del path[shared:]
        for position in range(shared, len(prompt)):
            path.append(len(row))
            row.append([prompt[position], position, 0])
        for slot in path:
            row[slot][2] = path[-1]
        ends[index] = (len(rows) - 1, path[-1])
        previous = prompt

    length = -(-max(map(len, rows)) // 8) * 8  # fused attention wants its mask aligned
    for row in rows:
        row += [[0, 0, slot] for slot in range(len(row), length)]
    tokens, positions, last_readers = torch.tensor(rows, device=device).unbind(-1)
    flat_ends = torch.tensor([row * length + slot for row, slot in ends], device=device)
    return Packed(tokens, positions, last_readers, flat_ends)


def _common_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
