"""Rewrites of a frozen model that save work and change no feature beyond rounding."""

from typing import Any

from torch import Tensor, nn

from fastta.models.vit.weights import QUICK_GELU_SLOPE


def fuse_quick_gelu(network: nn.Module) -> None:
    """Turn QuickGELU's three passes over the widest activations into one.

    x sigmoid(a x) = silu(a x) / a, and the linear layers on either side take in the two factors.
    """
    from open_clip.layers import QuickGELU

    for module in list(network.modules()):
        match list(module.named_children()):
            case [(_, nn.Linear() as first), ("gelu", QuickGELU()), (_, nn.Linear() as second)]:
                first.weight.mul_(QUICK_GELU_SLOPE)
                first.bias.mul_(QUICK_GELU_SLOPE)
                module.gelu = nn.SiLU()
                second.weight.div_(QUICK_GELU_SLOPE)


def skip_unread_tokens(visual: Any) -> None:
    """Where a vision transformer is read at its class token, its last block needs no other."""
    from open_clip.transformer import ResidualAttentionBlock, VisionTransformer

    if type(visual) is VisionTransformer and visual.pool_type == "tok" and visual.attn_pool is None:
        blocks = visual.transformer.resblocks
        if type(blocks[-1]) is ResidualAttentionBlock:
            blocks[-1] = _ClassTokenBlock(blocks[-1])


class _ClassTokenBlock(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, attn_mask: None = None) -> Tensor:
        block = self.block
        normed = block.ln_1(x)
        x = x[:, :1] + block.ls_1(block.attn(normed[:, :1], k_x=normed, v_x=normed))
        return x + block.ls_2(block.mlp(block.ln_2(x)))
