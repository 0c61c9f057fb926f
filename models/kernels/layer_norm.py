"""LayerNorm together with the skip connection before or after it."""

import torch
import triton
import triton.language as tl
from torch import Tensor, nn

from models.kernels.tiles import TILE_VALUES, tile


@triton.jit
def _layer_norm(
    skip: tl.tensor,
    update: tl.tensor,
    gain: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    epsilon: tl.tensor,
    CHANNELS: tl.constexpr,
    ADD_FIRST: tl.constexpr,
    DOWN: tl.constexpr,
    ACROSS: tl.constexpr,
) -> None:
    row, channel, mask = tile(rows, CHANNELS, DOWN, ACROSS)
    place = row * CHANNELS + channel
    skipped = tl.load(skip + place, mask, other=0.0).to(tl.float32)
    x = tl.load(update + place, mask, other=0.0).to(tl.float32)
    if ADD_FIRST:
        x += skipped
    x = tl.where(mask, x - tl.sum(x, 1, keep_dims=True) / CHANNELS, 0.0)
    x *= tl.rsqrt(tl.sum(x * x, 1, keep_dims=True) / CHANNELS + epsilon)
    x = x * tl.load(gain + channel, channel < CHANNELS) + tl.load(bias + channel, channel < CHANNELS)
    tl.store(out + place, x if ADD_FIRST else x + skipped, mask)


def layer_norm_with_skip(skip: Tensor, update: Tensor, norm: nn.LayerNorm, add_first: bool) -> Tensor:
    """norm(skip + update), or else skip + norm(update)."""
    skip, update = skip.contiguous(), update.contiguous()
    out, rows, channels = torch.empty_like(update), update.shape[:-1].numel(), update.shape[-1]
    across = triton.next_power_of_2(channels)
    down = triton.cdiv(TILE_VALUES, across)
    _layer_norm[(triton.cdiv(rows, down),)](
        skip, update, norm.weight, norm.bias, out, rows, norm.eps, channels, add_first, down, across
    )
    return out
