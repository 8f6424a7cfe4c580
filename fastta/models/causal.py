"""CLIP's kind of text tower, in any library: causal attention, read out at the end token."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from fastta.core.tensors import unit
from fastta.models.packing import Packed, pack
from fastta.models.protocols import Prompted, check_length

_TOKENS_AT_ONCE = 8192


class CausalTower(ABC):
    """Runs packed prompts. `start` holds the tokens before a prompt's words."""

    capturable = True

    def __init__(self, embedding: Tensor, positions: Tensor, start: list[int], end: int) -> None:
        self._embedding, self._positions = embedding, positions
        self._start, self._end = start, end
        self.width = embedding.shape[1]

    def encode(self, prompts: Sequence[str]) -> Tensor:
        tokens = [self._tokenize(prompt) for prompt in prompts]
        # Sorted, prompts that begin alike fall into the same batch.
        order = sorted(range(len(tokens)), key=tokens.__getitem__)
        count = max(1, _TOKENS_AT_ONCE * len(tokens) // sum(map(len, tokens)))
        features = []
        for start in range(0, len(order), count):
            batch = [tokens[index] for index in order[start : start + count]]
            features.append(unit(self._run(pack(batch, self._embedding.device).in_bucket())))
        return torch.cat(features)[torch.tensor(order).argsort()]

    def embed(self, words: str) -> Tensor:
        return self._embedding[self._word_tokens(words)].float()

    def after_context(self, texts: Sequence[str], context_length: int) -> Prompted:
        prompts = [self._tokenize(text, context_length) for text in texts]
        return partial(self._run, pack(prompts, self._embedding.device))

    def _run(self, packed: Packed, context: Tensor | None = None) -> Tensor:
        x = self._embedding[packed.tokens].float()
        if context is not None:
            x = with_context(x, context, len(self._start))
        x = (x + self._positions[packed.positions]).to(self._embedding.dtype)
        x = self._transform(x, packed.mask(x.dtype))
        return self._project(x.flatten(0, 1).index_select(0, packed.ends))

    def _tokenize(self, text: str, context_length: int = 0) -> list[int]:
        words = [*[0] * context_length, *self._word_tokens(text), self._end]
        check_length(text, len(self._start) + len(words), len(self._positions), context_length)
        return self._start + words[: words.index(self._end, context_length) + 1]

    @abstractmethod
    def _word_tokens(self, text: str) -> list[int]:
        """Without the start and the end."""

    @abstractmethod
    def _transform(self, x: Tensor, mask: Tensor) -> Tensor:
        """The transformer's layers."""

    @abstractmethod
    def _project(self, ends: Tensor) -> Tensor:
        """From the end tokens' states to features."""


def with_context(embedded: Tensor, context: Tensor, start: int) -> Tensor:
    """Rows of embeddings with `context` at `start`, in fp32, so that gradients are summed in it."""
    before, after = embedded[:, :start].float(), embedded[:, start + len(context) :].float()
    return torch.cat([before, context.expand(len(embedded), -1, -1), after], dim=1)
