"""`PriorSampling` in one pass: offset modulation, the prior's clamp, sampling and tap weighting."""

import triton
import triton.language as tl
from torch import Tensor

from models.kernels.operator import Operator, Plan
from models.kernels.tiles import read, read_bilinear, row_stride, tile, tiling
from models.prior_detr.prior_dcn import MAX_SCALE

_MAX_SCALE = tl.constexpr(MAX_SCALE)


@triton.jit
def _prior_dcn(
    value: tl.tensor,
    offsets: tl.tensor,
    scale_logits: tl.tensor,
    tap_logits: tl.tensor,
    reach: tl.tensor,
    out: tl.tensor,
    rows: tl.tensor,
    STRIDES: tl.constexpr,
    SHAPE: tl.constexpr,
    DOWN: tl.constexpr,
    ACROSS: tl.constexpr,
) -> None:
    HEIGHT: tl.constexpr = SHAPE[1]
    WIDTH: tl.constexpr = SHAPE[2]
    GROUPS: tl.constexpr = SHAPE[3]
    CHANNELS: tl.constexpr = SHAPE[4]
    row, channel, mask = tile(rows, CHANNELS, DOWN, ACROSS)
    pixel, group = row // GROUPS, row % GROUPS
    x, y = pixel % WIDTH, pixel // WIDTH % HEIGHT
    corner = value + (pixel - pixel % (HEIGHT * WIDTH)) * STRIDES[0] + group * CHANNELS + channel
    offsets += pixel * STRIDES[1] + group * 18
    scale = tl.sigmoid(read(scale_logits + pixel * STRIDES[2] + group)) * _MAX_SCALE
    tap_logits += pixel * STRIDES[3] + group * 9
    reach_x, reach_y = read(reach + group * 2), read(reach + group * 2 + 1)

    total = tl.zeros((DOWN, ACROSS), tl.float32)
    for tap in tl.static_range(9):
        tap_x = x + _displacement(read(offsets + tap * 2), tap % 3 - 1, scale, reach_x)
        tap_y = y + _displacement(read(offsets + tap * 2 + 1), tap // 3 - 1, scale, reach_y)
        sample = read_bilinear(corner, mask, tap_x, tap_y, HEIGHT, WIDTH, STRIDES[0])
        total += sample * tl.sigmoid(read(tap_logits + tap))
    tl.store(out + row * CHANNELS + channel, total, mask)


@triton.jit
def _displacement(offset: tl.tensor, GRID: tl.constexpr, scale: tl.tensor, reach: tl.tensor) -> tl.tensor:
    return GRID + reach * tl.clamp((offset + GRID) * scale, -1.0, 1.0, tl.PropagateNan.ALL)


def _launch(
    value: Tensor, offsets: Tensor, scale_logits: Tensor, tap_logits: Tensor, reach: Tensor, out: Tensor
) -> None:
    inputs = (value, offsets, scale_logits, tap_logits)
    rows = scale_logits.numel()
    grid, tiles = tiling(rows, value.shape[-1])
    strides = tuple(row_stride(x, 3) for x in inputs)
    _prior_dcn[grid](*inputs, reach, out, rows, strides, tuple(value.shape), **tiles)


prior_dcn = Operator(lambda value, *_: Plan([value]), _launch, table_count=1)
