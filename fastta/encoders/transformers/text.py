"""The text tower of a model of transformers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastta.core.tensors import unit
from fastta.encoders.protocols import prompt_too_long

_PROMPTS_AT_ONCE = 128


class PaddedTower:
    def __init__(self, network: Any, tokenizer: Any) -> None:
        self._network, self._tokenizer = network, tokenizer
        self._limit = network.config.text_config.max_position_embeddings
        # SigLIP learned from lower case, and is read at its last place, which is mostly padding.
        self._is_siglip = network.config.model_type != "clip"
        if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers makes of no files
            raise ValueError(f"{network.name_or_path} has no tokenizer: save its processor too")

    def encode(self, prompts: Sequence[str]) -> Tensor:
        """(len(prompts), d) unit features."""
        starts = range(0, len(prompts), _PROMPTS_AT_ONCE)
        batches = [self._tokenize(prompts[start : start + _PROMPTS_AT_ONCE]) for start in starts]
        outputs = (self._network.get_text_features(**batch).pooler_output for batch in batches)
        return torch.cat([unit(output) for output in outputs])

    def _tokenize(self, prompts: Sequence[str]) -> Any:
        texts = [prompt.lower() for prompt in prompts] if self._is_siglip else list(prompts)
        unpadded = self._tokenizer(texts, padding=False, verbose=False)["input_ids"]
        for prompt, count in zip(prompts, map(len, unpadded), strict=True):
            if count > self._limit:
                raise prompt_too_long(prompt, f"it takes {count} tokens, of at most {self._limit}")
        length = self._limit if self._is_siglip else max(map(len, unpadded))
        tokens = self._tokenizer(
            texts, padding="max_length", max_length=length, return_tensors="pt"
        )
        return tokens.to(self._network.device)
