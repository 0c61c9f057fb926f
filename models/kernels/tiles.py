"""What the kernels share: tiles of rows by channels, and reading a map between its pixels."""

import triton
import triton.language as tl
from torch import Tensor

TILE_VALUES = 1024  # 8 for each of a program's 128 threads, which is one 16-byte load of float16
MAX_TILE_CHANNELS = 128


def tiling(rows: int, channels: int) -> tuple[tuple[int, int], dict[str, int]]:
    """The grid that covers [rows, channels], and the arguments of `tile`."""
    across = min(triton.next_power_of_2(channels), MAX_TILE_CHANNELS)
    down = TILE_VALUES // across
    return (triton.cdiv(rows, down), triton.cdiv(channels, across)), {"DOWN": down, "ACROSS": across}


def row_stride(x: Tensor, row_dims: int) -> int:
    """The step between rows, where the first `row_dims` dimensions count rows that are each dense.

    This lets a kernel read its inputs straight from slices of one matrix product.
    """
    rows = x.view(-1, x.shape[row_dims:].numel())
    if not rows[0].is_contiguous():
        raise ValueError(f"rows with strides {x.stride()} are not dense")
    return rows.stride(0)


@triton.jit
def tile(
    rows: tl.tensor, CHANNELS: tl.constexpr, DOWN: tl.constexpr, ACROSS: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """This program's rows [DOWN, 1] and channels [1, ACROSS], and which of them exist.

    Rows past the end repeat the last one, so whatever is read once a row needs no mask.
    """
    row = tl.program_id(0) * DOWN + tl.arange(0, DOWN)[:, None]
    channel = tl.program_id(1) * ACROSS + tl.arange(0, ACROSS)[None, :]
    return tl.minimum(row, rows - 1), channel, (row < rows) & (channel < CHANNELS)


@triton.jit
def read(pointers: tl.tensor) -> tl.tensor:
    return tl.load(pointers).to(tl.float32)


@triton.jit
def read_pixel(
    corner: tl.tensor,
    mask: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    STRIDE: tl.constexpr,
) -> tl.tensor:
    """The map whose top-left pixel is at `corner`, at whole x and y. It is zero outside."""
    inside = (x >= 0) & (x < WIDTH) & (y >= 0) & (y < HEIGHT)
    return tl.load(corner + (y * WIDTH + x) * STRIDE, mask & inside, other=0.0).to(tl.float32)


@triton.jit
def read_bilinear(
    corner: tl.tensor,
    mask: tl.tensor,
    x: tl.tensor,
    y: tl.tensor,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    STRIDE: tl.constexpr,
) -> tl.tensor:
    """As `read_pixel`, for any x and y. Pixel centres are whole numbers."""
    left, top = tl.floor(x), tl.floor(y)
    right_share, lower_share = x - left, y - top
    column, row = left.to(tl.int32), top.to(tl.int32)
    upper = read_pixel(corner, mask, column, row, HEIGHT, WIDTH, STRIDE) * (1 - right_share)
    upper += read_pixel(corner, mask, column + 1, row, HEIGHT, WIDTH, STRIDE) * right_share
    lower = read_pixel(corner, mask, column, row + 1, HEIGHT, WIDTH, STRIDE) * (1 - right_share)
    lower += read_pixel(corner, mask, column + 1, row + 1, HEIGHT, WIDTH, STRIDE) * right_share
    return upper * (1 - lower_share) + lower * lower_share
