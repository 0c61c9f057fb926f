"""Convolutions that keep channels apart, each with the pointwise steps that follow it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from models.kernels.tiles import read, read_pixel, row_stride, tile, tiling


@triton.jit
def _convolve(
    image: tl.tensor,
    kernels: tl.tensor,
    gain: tl.tensor,
    bias: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    SHAPE: tl.constexpr,
    SIDE: tl.constexpr,
    GROUPS: tl.constexpr,
    KERNEL_STRIDE: tl.constexpr,
    GELU: tl.constexpr,
    DOWN: tl.constexpr,
    ACROSS: tl.constexpr,
) -> None:
    HEIGHT: tl.constexpr = SHAPE[1]
    WIDTH: tl.constexpr = SHAPE[2]
    CHANNELS: tl.constexpr = SHAPE[3]
    pixel, channel, mask = tile(rows, CHANNELS, DOWN, ACROSS)
    left, top = pixel % WIDTH - SIDE // 2, pixel // WIDTH % HEIGHT - SIDE // 2
    corner = image + (pixel - pixel % (HEIGHT * WIDTH)) * CHANNELS + channel
    kernels += channel % GROUPS
    if KERNEL_STRIDE:
        kernels += pixel * KERNEL_STRIDE

    total = tl.zeros((DOWN, ACROSS), tl.float32)
    for tap in tl.static_range(SIDE * SIDE):
        neighbour = read_pixel(corner, mask, left + tap % SIDE, top + tap // SIDE, HEIGHT, WIDTH, CHANNELS)
        total += neighbour * read(kernels + tap * GROUPS)
    if gain is not None:
        total *= read(gain + channel % CHANNELS)
    total += read(bias + channel % CHANNELS)
    if GELU:
        total *= 0.5 + 0.5 * tl.erf(total * 0.5**0.5)
    tl.store(out + pixel * CHANNELS + channel, total, mask)


def _launch(x: Tensor, kernels: Tensor, gain: Tensor | None, bias: Tensor, stride: int, gelu: bool) -> Tensor:
    x = x.contiguous()
    out, rows = torch.empty_like(x), x.shape[:3].numel()
    taps, groups = kernels.shape[-2:]
    grid, tiles = tiling(rows, x.shape[-1])
    _convolve[grid](x, kernels, gain, bias, out, rows, tuple(x.shape), round(taps**0.5), groups, stride, gelu, **tiles)
    return out


def dynamic_convolution(x: Tensor, kernels: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    """PAConv's `dynamic_convolution`, times gain [C], plus bias [C]."""
    return _launch(x, kernels, gain, bias, row_stride(kernels, 3), gelu=False)


def depthwise_convolution(x: Tensor, kernel: Tensor, bias: Tensor, gelu: bool) -> Tensor:
    """With one square kernel [taps, C] for every pixel."""
    return _launch(x, kernel.contiguous(), None, bias, 0, gelu)
