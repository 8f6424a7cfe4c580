"""The packed layout gives every prompt its own tokens, and no others."""

import random

import pytest
import torch

from fastta.models.open_clip.models import imagenet_classes
from fastta.models.packing import pack


@pytest.mark.parametrize("seed", range(10))
def test_each_token_attends_to_exactly_its_prompts_beginning(seed):
    rng = random.Random(seed)
    longest = rng.choice([3, 20, 200])
    count = rng.choice([1, 5, 150])
    prompts = [rng.choices(range(3), k=rng.randint(1, longest)) for _ in range(count)]
    packed = pack(prompts, torch.device("cpu"))
    visible = packed.mask(torch.float32)[:, 0] == 0

    assert visible.any(-1).all()  # padding too, or its softmax would be NaN
    for prompt, end in zip(prompts, packed.ends.tolist(), strict=True):
        row, slot = divmod(end, packed.tokens.shape[1])
        path = visible[row, slot]
        assert packed.tokens[row, path].tolist() == prompt
        assert packed.positions[row, path].tolist() == list(range(len(prompt)))
        causal = torch.ones(len(prompt), len(prompt), dtype=torch.bool).tril()
        assert torch.equal(visible[row, path][:, path], causal)
        assert not visible[row, path][:, ~path].any()


def test_imagenets_prompts_take_a_seventeenth_of_the_padded_tokens(model):
    texts = [f"{name}." for name in imagenet_classes()]
    (packed,) = model.encoder.text_tower.after_context(texts, 4).args
    assert packed.tokens.numel() < 77_000 / 17
