"""A model's text tower: on packed prompts where it is causal, and the plain way otherwise."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from fastta.models.causal import CausalTower
from fastta.models.padded import PaddedTower
from fastta.models.protocols import TextTower, prompt_too_long


def text_tower(network: Any, tokenizer: Any) -> TextTower:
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
        return ClipTower(tower, tokenizer)
    return PlainTower(network, tokenizer)


class ClipTower(CausalTower):
    def __init__(self, tower: Any, tokenizer: Any) -> None:
        self._tower, self._tokenizer = tower, tokenizer
        start, end = [tokenizer.sot_token_id], tokenizer.eot_token_id
        super().__init__(tower.token_embedding.weight, tower.positional_embedding, start, end)

    def _word_tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text)

    def _transform(self, x: Tensor, mask: Tensor) -> Tensor:
        return self._tower.transformer(x, attn_mask=mask)

    def _project(self, ends: Tensor) -> Tensor:
        x, projection = self._tower.ln_final(ends), self._tower.text_projection
        if isinstance(projection, nn.Linear):
            return projection(x)
        return x if projection is None else x @ projection


class PlainTower(PaddedTower):
    """Any other tower, through the model's `encode_text`."""

    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._network, self._tokenizer = network, tokenizer
        tower = getattr(network, "text", network)
        wrapped = getattr(getattr(tower, "transformer", None), "get_input_embeddings", None)
        super().__init__(wrapped() if wrapped else getattr(tower, "token_embedding", None))

    def _tokenize(self, prompts: Sequence[str]) -> tuple[Tensor, ...]:
        # Tokenizers cut a long prompt without a word. Given one more place, a prompt that fits
        # gains what the empty prompt gains: a padding token.
        limit = self._tokenizer.context_length
        tokens = self._tokenizer([*prompts, ""])
        gained = self._tokenizer([*prompts, ""], context_length=limit + 1).sum(1) - tokens.sum(1)
        for prompt, cut in zip(prompts, (gained[:-1] != gained[-1]).tolist(), strict=True):
            if cut:
                raise prompt_too_long(prompt, f"it takes more than {limit} tokens")
        return (tokens[:-1].to(self._network.logit_scale.device),)

    def _run(self, tokens: Tensor, /, *others: Tensor) -> Tensor:
        return self._network.encode_text(tokens)
