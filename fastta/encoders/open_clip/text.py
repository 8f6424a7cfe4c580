"""A model's text tower: on packed prompts where it is causal, and the plain way otherwise."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fastta.core.tensors import unit
from fastta.encoders.packing import Packed, pack
from fastta.encoders.protocols import prompt_too_long

_PACKED_TOKENS_AT_ONCE = 8192
_PLAIN_PROMPTS_AT_ONCE = 128


def text_tower(network: Any, tokenizer: Any) -> "CausalTower | PlainTower":
    from open_clip import CLIP, CustomTextCLIP
    from open_clip.tokenizer import SimpleTokenizer
    from open_clip.transformer import TextTransformer

    if type(network) is CLIP:
        tower, pooling = network, network.text_pool_type
    elif type(network) is CustomTextCLIP and type(network.text) is TextTransformer:
        tower, pooling = network.text, network.text.pool_type
    else:
        return PlainTower(network, tokenizer)
    causal = tower.attn_mask is not None and getattr(tower, "cls_emb", None) is None
    if causal and pooling == "argmax" and isinstance(tokenizer, SimpleTokenizer):
        return CausalTower(tower, tokenizer)
    return PlainTower(network, tokenizer)


class CausalTower:
    """CLIP's kind of tower: causal attention, read out at the end token."""

    def __init__(self, tower: Any, tokenizer: Any) -> None:
        self._tower = tower
        self._tokenizer = tokenizer
        self._embedding: Tensor = tower.token_embedding.weight
        self.width = self._embedding.shape[1]

    def encode(self, prompts: Sequence[str]) -> Tensor:
        """(len(prompts), d) unit features."""
        tokens = [self._tokenize(prompt) for prompt in prompts]
        # Sorted, prompts that begin alike fall into the same batch.
        order = sorted(range(len(tokens)), key=tokens.__getitem__)
        count = max(1, _PACKED_TOKENS_AT_ONCE * len(tokens) // sum(map(len, tokens)))
        features = []
        for start in range(0, len(order), count):
            batch = [tokens[index] for index in order[start : start + count]]
            features.append(unit(self.run(pack(batch, self._embedding.device))))
        return torch.cat(features)[torch.tensor(order).argsort()]

    def embed(self, words: str) -> Tensor:
        """The (tokens, width) embeddings of some words, in fp32."""
        return self._embedding[self._tokenizer.encode(words)].float()

    def pack_after_context(self, texts: Sequence[str], context_length: int) -> Packed:
        """Prompts that leave room for a context between the start token and each text."""
        prompts = [self._tokenize(text, context_length) for text in texts]
        return pack(prompts, self._embedding.device)

    def run(self, packed: Packed, context: Tensor | None = None) -> Tensor:
        """(prompts, d) features, not yet at unit length, differentiable in `context`."""
        tower = self._tower
        x = self._embedding[packed.tokens].float()
        if context is not None:
            # Expanded in fp32, so that the rows' gradients are also summed in fp32.
            rest = x[:, 1 + len(context) :]
            x = torch.cat([x[:, :1], context.expand(len(x), -1, -1), rest], dim=1)
        x = (x + tower.positional_embedding[packed.positions]).to(self._embedding.dtype)
        x = tower.transformer(x, attn_mask=packed.mask(x.dtype))
        x = tower.ln_final(x.flatten(0, 1).index_select(0, packed.ends))
        if isinstance(tower.text_projection, nn.Linear):
            return tower.text_projection(x)
        return x if tower.text_projection is None else x @ tower.text_projection

    def _tokenize(self, text: str, context_length: int = 0) -> list[int]:
        start, end = self._tokenizer.sot_token_id, self._tokenizer.eot_token_id
        tokens = [start, *[0] * context_length, *self._tokenizer.encode(text), end]
        limit = self._tower.context_length
        if len(tokens) > limit:
            context = f" after a context of {context_length}" if context_length else ""
            raise prompt_too_long(
                text, f"it takes {len(tokens)} tokens{context}, of at most {limit}"
            )
        return tokens[: tokens.index(end) + 1]


class PlainTower:
    """Any other tower, through the model's `encode_text`."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._network = network
        self._tokenizer = tokenizer

    def encode(self, prompts: Sequence[str]) -> Tensor:
        """(len(prompts), d) unit features."""
        batches = self._tokenize(list(prompts)).split(_PLAIN_PROMPTS_AT_ONCE)
        device = self._network.logit_scale.device
        return torch.cat([unit(self._network.encode_text(batch.to(device))) for batch in batches])

    def _tokenize(self, prompts: list[str]) -> Tensor:
        # Tokenizers cut a long prompt without a word. Given one more place, a prompt that fits
        # gains what the empty prompt gains: a padding token.
        limit = self._tokenizer.context_length
        tokens = self._tokenizer([*prompts, ""])
        gained = self._tokenizer([*prompts, ""], context_length=limit + 1).sum(1) - tokens.sum(1)
        for prompt, cut in zip(prompts, (gained[:-1] != gained[-1]).tolist(), strict=True):
            if cut:
                raise prompt_too_long(prompt, f"it takes more than {limit} tokens")
        return tokens[:-1]
