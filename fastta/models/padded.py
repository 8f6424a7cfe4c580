"""Any other text tower, in any library: each prompt is run whole, with its padding."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from fastta.core.devices import in_bucket
from fastta.core.tensors import unit
from fastta.models.causal import with_context
from fastta.models.protocols import Prompted

_PROMPTS_AT_ONCE = 128
_TUNED_AT_ONCE = 64  # autograd keeps 1.5 GB for so many in a base-size SigLIP
_STAND_IN = "the "  # for a token of context. SigLIP takes two tokens for "a"


class PaddedTower(ABC):
    """`embedding` is the module that looks up the tokens, if the model has one."""

    capturable = False

    def __init__(self, embedding: nn.Module | None) -> None:
        self._embedding = embedding

    @property
    def width(self) -> int:
        return self.embed(_STAND_IN).shape[1]

    def encode(self, prompts: Sequence[str]) -> Tensor:
        starts = range(0, len(prompts), _PROMPTS_AT_ONCE)
        batches = [self._tokenize(prompts[start : start + _PROMPTS_AT_ONCE]) for start in starts]
        features = [self._run(*map(in_bucket, batch))[: len(batch[0])] for batch in batches]
        return unit(torch.cat(features))

    def embed(self, words: str) -> Tensor:
        tokens, span = self._find(words)
        return self._lookup()(tokens[span]).float()

    def after_context(self, texts: Sequence[str], context_length: int) -> Prompted:
        # The texts are tokenized after other words, since a word may differ at the very start.
        room = _STAND_IN * context_length
        inputs = self._tokenize([room + text for text in texts])
        tokens, span = self._find(room)
        if span.stop - span.start != context_length or (inputs[0] != tokens)[:, span].any():
            raise ValueError(
                "prompt tuning needs a tokenizer that pads on the right, and has a token for 'the'"
            )
        chunks = zip(*(tensor.split(_TUNED_AT_ONCE) for tensor in inputs), strict=True)
        return partial(_in_chunks, [partial(self._run_at, span.start, chunk) for chunk in chunks])

    def _find(self, words: str) -> tuple[Tensor, slice]:
        """The tokens of a prompt, and where its words lie among the start, end and padding."""
        tokens, empty = self._tokenize([words.strip(), ""])[0]
        start = int((tokens != empty).int().argmax())
        stop = start
        while not torch.equal(tokens[stop:], empty[start:][: len(tokens) - stop]):
            stop += 1
        return tokens, slice(start, stop)

    def _run_at(self, start: int, inputs: Sequence[Tensor], context: Tensor) -> Tensor:
        def insert(module: nn.Module, tokens: object, embedded: Tensor) -> Tensor:
            return with_context(embedded, context, start).to(embedded.dtype)

        # While the hook is there, no other thread may use the tower.
        with self._lookup().register_forward_hook(insert):
            return self._run(*inputs)

    def _lookup(self) -> nn.Module:
        if self._embedding is None:
            raise ValueError(
                "prompt tuning needs a text tower with token embeddings, which this model "
                "lacks: choose another model, or a method such as gaussian"
            )
        return self._embedding

    @abstractmethod
    def _tokenize(self, prompts: Sequence[str]) -> tuple[Tensor, ...]:
        """The padded tokens, and whatever else `_run` takes, with a row for each prompt."""

    @abstractmethod
    def _run(self, tokens: Tensor, /, *others: Tensor) -> Tensor:
        """Features, not yet at unit length."""


def _in_chunks(chunks: Sequence[Callable[[Tensor], Tensor]], context: Tensor) -> Tensor:
    """Autograd keeps the first chunk's activations, and makes the others' again one at a time."""
    first, *others = chunks
    later = [
        checkpoint(run, context, use_reentrant=False, preserve_rng_state=False) for run in others
    ]
    return torch.cat([first(context), *later])
